#include "optest/check/triage/rerunner.h"

#include <algorithm>

#include "optest/base/interrupt.h"
#include "optest/suite/inputs.h"

namespace optest {

Rerunner::Rerunner(Backend& backend, RunOptions options)
    : backend_(backend), options_(std::move(options)) {
  options_.trace = nullptr;
}

void Rerunner::allow(double seconds) {
  using namespace std::chrono;
  deadline_ =
      steady_clock::now() + duration_cast<steady_clock::duration>(duration<double>(seconds));
}

Rerunner::Run Rerunner::run(Case test, const Setting& setting) {
  throw_if_interrupted();
  Run run;
  if (!has_time()) return run;
  options_.first_poison = setting.poison;
  options_.repeats = setting.repeats;
  test.explain = setting.explain;
  run.result = evaluate_case(
      test, backend_, options_,
      [&run](const JudgedCall& judged, const Result&) { run.output = judged.output; });
  if (run.result.status == Result::Status::kPassed) run.status = Status::kPasses;
  if (run.result.failed()) run.status = Status::kFails;
  return run;
}

void Rerunner::follow(const Result& failure) {
  followed_ = failure;
  passed_over_ = false;
}

Severity Rerunner::followed_severity(const Result& result) const {
  const auto output = std::ranges::find(result.outputs, followed_.output, &OutputResult::name);
  const bool by_values = result.failure == Result::Failure::kWrongOutput;
  return by_values && output != result.outputs.end() ? output->severity : result.severity;
}

Rerunner::Status Rerunner::ask(const std::optional<Case>& test) {
  if (!test) return Status::kUnknown;
  const Run again = run(*test, {poison});
  if (again.status != Status::kFails) return again.status;
  const Severity severity = followed_severity(again.result);
  if (severity == followed_.severity) return Status::kFails;
  // An error that has only just crossed from wrong to imprecise is still the same error.
  constexpr double kClearlyLess = 64;
  const bool lesser =
      severity < followed_.severity &&
      (severity != Severity::kImprecise ||
       kClearlyLess * again.result.times_over_limit() < followed_.times_over_limit());
  passed_over_ |= lesser;
  return lesser ? Status::kPasses : Status::kUnknown;
}

bool Rerunner::reproduces(const Run& run) const {
  return run.status == Status::kFails && run.result.fails_like(followed_) &&
         run.result.severity == followed_.severity && run.result.output == followed_.output;
}

void Rerunner::restart(const Case& any) {
  if (!has_time()) return;
  const auto start = std::chrono::steady_clock::now();
  backend_.restart();
  backend_.offers(checked_signature(any), false);  // starts the new worker
  deadline_ += std::chrono::steady_clock::now() - start;
}

}  // namespace optest
