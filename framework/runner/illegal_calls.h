#pragma once

#include "optest/op/refusal.h"
#include "optest/runner/case_runner.h"
#include "optest/runner/result.h"

// Internal: concludes a case whose call the operator refuses.

namespace optest {

// By whether that is the refusal that the case expects.
void settle_refusal(const Case& test, const Refusal& refusal, Result& result);

// By whether a foreign kernel refuses it too. `call` has what had been made of it before the
// refusal. Throws Unsupported if it can't be handed over.
void hand_over_illegal_call(const Case& test, Call call, const Refusal& refusal, Backend& backend,
                            const RunOptions& options, Result& result);

}  // namespace optest
