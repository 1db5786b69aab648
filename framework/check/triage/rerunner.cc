#include "optest/check/triage/rerunner.h"

#include <algorithm>
#include <cctype>

#include "optest/base/interrupt.h"
#include "optest/suite/inputs.h"

namespace optest {

std::string manner_of(const pb::CaseResult& result) {
  if (result.failure() != pb::NO_OUTPUT && result.failure() != pb::CRASHED) {
    return pb::Failure_Name(result.failure());
  }
  // Errors differ by their first words, such as "ValueError" or "the worker died of SIGSEGV".
  const std::string& message = result.message();
  return {message.begin(), std::ranges::find_if(message, [](unsigned char c) {
            return std::isalpha(c) == 0 && c != ' ';
          })};
}

Rerunner::Rerunner(Backend& backend, RunOptions options)
    : backend_(backend), options_(std::move(options)) {
  options_.contract.known_failures.clear();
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

  options_.observers = {
      [&run](const JudgedCall& judged, pb::CaseResult&) { run.output = judged.output; }};
  test.explain = setting.explain;
  run.result = run_case(test, backend_, options_);
  if (run.result.status() == pb::PASSED) run.status = Status::kPasses;
  if (run.result.status() == pb::FAILED) run.status = Status::kFails;
  return run;
}

void Rerunner::restart(const Case& any) {
  if (!has_time()) return;
  const auto start = std::chrono::steady_clock::now();
  backend_.restart();
  backend_.offers(checked_signature(any), false);  // starts the new worker
  deadline_ += std::chrono::steady_clock::now() - start;
}

}  // namespace optest
