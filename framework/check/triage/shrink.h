#pragma once

#include "optest/check/triage/lab.h"

namespace optest {

// Internal. The smallest case that it finds to fail as `failing` does, while the lab has time.
// `failing` has stored data, and so has the result.
Case shrink(Lab& lab, Case failing);

}  // namespace optest
