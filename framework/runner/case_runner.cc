#include "optest/runner/case_runner.h"

#include "optest/runner/evaluate.h"
#include "optest/runner/known_failures.h"
#include "optest/runner/result_proto.h"

namespace optest {
namespace {

// Writes what `evaluate` finds as a report's entry, which the observers then add to.
pb::CaseResult entry_for(const Case& test, const RunOptions& options,
                         const std::function<Result(const OnJudged&)>& evaluate) {
  std::optional<pb::CaseResult> observed;
  const Result result = evaluate([&](const JudgedCall& judged, const Result& concluded) {
    pb::CaseResult entry = to_proto(test, concluded);
    for (const CallObserver& observer : options.observers) observer(judged, entry);
    observed = std::move(entry);
  });
  pb::CaseResult entry = observed ? std::move(*observed) : to_proto(test, result);
  // A wrong result earns no figures of speed.
  if (entry.status() != pb::PASSED) {
    entry.clear_modelled();
    entry.clear_device_seconds();
    entry.clear_timing();
    entry.clear_against();
  }
  apply_known_failures(options.contract, entry);
  return entry;
}

}  // namespace

pb::CaseResult run_case(const Case& test, Backend& backend, const RunOptions& options) {
  return entry_for(test, options, [&](const OnJudged& on_judged) {
    return evaluate_case(test, backend, options, on_judged);
  });
}

pb::CaseResult judge_stored_output(const Case& test, const Call& call, const Tensor& output,
                                   const RunOptions& options) {
  return judge_stored_outputs(test, call, {output}, options);
}

pb::CaseResult judge_stored_outputs(const Case& test, const Call& call,
                                    const std::vector<Tensor>& outputs, const RunOptions& options) {
  return entry_for(test, options, [&](const OnJudged& on_judged) {
    return evaluate_stored_outputs(test, call, outputs, options, on_judged);
  });
}

}  // namespace optest
