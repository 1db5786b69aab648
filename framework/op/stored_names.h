#pragma once

#include <string>

#include "optest/op/operator.h"

namespace optest {

// Internal: what an output is called in a golden or in an exchange folder. The first goes by `stem`
// alone, whatever the operator, and the others by "STEM_NAME".
inline std::string stored_name(const Operator& op, size_t output,
                               const std::string& stem = "output") {
  return output == 0 ? stem : stem + "_" + op.output_name(output);
}

}  // namespace optest
