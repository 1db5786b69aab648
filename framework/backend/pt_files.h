#pragma once

#include "optest/backend/factory.h"

namespace optest {

// Internal: from now on, a TensorFile may be one that torch.save wrote. A Python worker opens it,
// with weights_only=True, and starts only when the first is asked for.
void read_pt_files_with_python(const BackendOptions& options);

}  // namespace optest
