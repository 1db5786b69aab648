#pragma once

#include "optest/check/triage/investigation.h"

namespace optest {

// Internal. The smallest case that it finds, while the rerunner has time, to fail as the subject
// does: in the same output, as severely, and for the same cause. The result has stored data.
Case shrink(Rerunner& rerunner, const Investigation& found);

}  // namespace optest
