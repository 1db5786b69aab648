#include "optest/runner/illegal_calls.h"

#include "optest/runner/admission.h"
#include "optest/runner/staged_call.h"
#include "optest/suite/guarded.h"
#include "optest/suite/inputs.h"

namespace optest {
namespace {

using Status = Result::Status;

// An illegal call has no outputs, but a kernel that fills its own must be handed some.
void guess_outputs(Signature& signature) {
  if (signature.inputs.empty()) return;
  const Operator& op = *signature.op;
  const auto guess = [&](size_t i) { return signature.input(op.input_written_by(i).value_or(0)); };
  signature.output = guess(0);
  for (size_t i = 0; i < op.outputs.size(); ++i) signature.outputs.emplace_back(guess(i));
}

}  // namespace

void settle_refusal(const Case& test, const Refusal& refusal, Result& result) {
  if (!test.expected_refusal) {
    result.conclude(test.imported ? Status::kSkipped : Status::kInvalid, refusal.what());
  } else if (refusal.cause() == *test.expected_refusal) {
    result.conclude(Status::kPassed, fmt::format("refused: {}", refusal.what()));
  } else {
    result.fail(Result::Failure::kNotRefused,
                fmt::format("refused for its {}, not its {}: {}", kCauseNames[refusal.cause()],
                            kCauseNames[*test.expected_refusal], refusal.what()));
  }
}

void hand_over_illegal_call(const Case& test, Call call, const Refusal& refusal, Backend& backend,
                            const RunOptions& options, Result& result) {
  if (refusal.cause() == Cause::kOverlap) {
    throw Unsupported("this illegal call can't be expressed to a backend");
  }
  if (call.inputs.empty()) {
    try {
      call.signature = describe_call(*test.op, test.input_specs(), test.attributes);
    } catch (const Refusal&) {
      throw Unsupported("this illegal call can't be expressed to a backend: {}", refusal.what());
    }
    guess_outputs(call.signature);
    require_admitted(test, call.signature, options);
    call.inputs = make_inputs(test, call.signature, options.seed, false);
  }
  StagedCall staged(test, call, backend, StagedCall::Output::kDense, kPoisons[0]);
  staged.request().illegal = true;
  const KernelRun outcome = backend.run(staged.request());
  if (outcome.status == KernelRun::Status::kRaised) {
    result.conclude(Status::kPassed, "refused: " + outcome.message);
    return;
  }
  if (outcome.status == KernelRun::Status::kRan) {
    result.fail(Result::Failure::kNotRefused, "the kernel accepted an illegal call");
  } else {
    result.fail(outcome);
  }
  result.message += fmt::format("\nit should have refused the call: {}", refusal.what());
}

}  // namespace optest
