#pragma once

#include "optest/check/triage/rerunner.h"

namespace optest {

// Internal. The smallest case that it finds to fail as `failing` does, while the rerunner has time.
// `failing` has stored data, and so has the result.
Case shrink(Rerunner& rerunner, Case failing);

}  // namespace optest
