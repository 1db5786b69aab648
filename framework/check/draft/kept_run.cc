#include "optest/check/draft/kept_run.h"

#include "optest/base/interrupt.h"

namespace optest {
namespace {

// A backend's own memory is scarce, and may go with its worker.
void move_to_heap(std::vector<Tensor>& tensors) {
  for (Tensor& tensor : tensors) {
    if (tensor.present()) tensor = tensor.clone();
  }
}

}  // namespace

std::optional<KeptRun> KeptRun::of(const Case& test, Backend& backend, const RunOptions& options) {
  throw_if_interrupted();
  KeptRun kept(test, backend, options);
  kept.result_ =
      evaluate_case(test, backend, options, [&](const JudgedCall& judged, const Result&) {
        kept.call_ = judged.call.for_output(0);
        move_to_heap(kept.call_.inputs);
        move_to_heap(kept.call_.results);
      });
  return kept.call_.results.empty() ? std::nullopt : std::optional(std::move(kept));
}

Result KeptRun::under(const Contract& contract) const {
  throw_if_interrupted();
  RunOptions options = *options_;
  options.contract = contract;
  options.repeats = 1;
  Case test = *test_;
  test.explain = false;
  const OnJudged ignore = [](const JudgedCall&, const Result&) {};
  // Tracing a user's reference takes the contract into account, so it must be done again.
  return test.recipe ? evaluate_case(test, *backend_, options, ignore)
                     : evaluate_stored_outputs(test, call_, call_.results, options, ignore);
}

}  // namespace optest
