#pragma once

#include "optest/op/probe.h"

namespace optest::elementwise {

// Internal: the calls that `check` tries on `cast` for a narrow type, both from it and to it.
void probe_narrow_casts(Probes& probes);

}  // namespace optest::elementwise
