// Whether a failure comes from the case, or from chance, the old output or earlier calls.

#include <algorithm>
#include <array>
#include <cmath>

#include "optest/check/triage/investigation.h"
#include "optest/suite/guarded.h"

namespace optest {
namespace {

using Status = Rerunner::Status;

// Whether two runs differ by more than another order of addition would explain.
bool differ(const Rerunner::Run& a, const Rerunner::Run& b) {
  if (a.status == Status::kUnknown || b.status == Status::kUnknown) return false;
  if (a.status != b.status) return true;
  if (!a.output.present() || !b.output.present()) return false;
  if (a.result.output != b.result.output) return a.status == Status::kFails;
  const double limit = a.result.verdict.value_or(Verdict{}).worst.value_or(Element{}).limit;
  const auto agree = [&](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y)) ||
           std::abs(x - y) <= 2 * limit + std::min(std::abs(x), std::abs(y)) / 256;
  };
  std::array<double, kBlockSize> xs;
  std::array<double, kBlockSize> ys;
  for (int64_t first = 0, size = a.output.size(); first < size; first += kBlockSize) {
    const int64_t count = std::min(kBlockSize, size - first);
    a.output.read(first, std::span(xs.data(), count));
    b.output.read(first, std::span(ys.data(), count));
    if (!std::equal(xs.begin(), xs.begin() + count, ys.begin(), agree)) return true;
  }
  return false;
}

bool fails_after(Rerunner& rerunner, const std::vector<const Case*>& before, const Case& test) {
  rerunner.restart(test);
  for (const Case* other : before) rerunner.run(*other, {});
  return rerunner.fails(test);
}

// Halves the history for as long as one half still makes the case fail.
void shorten(Rerunner& rerunner, std::vector<const Case*>& history, const Case& test) {
  while (history.size() > 1) {
    const auto middle = history.begin() + std::ssize(history) / 2;
    std::vector<const Case*> half(history.begin(), middle);
    if (!fails_after(rerunner, half, test)) {
      half.assign(middle, history.end());
      if (!fails_after(rerunner, half, test)) return;
    }
    history = std::move(half);
  }
}

// True if it passes as a worker's first call, and fails after certain others.
bool examine_history(Rerunner& rerunner, Investigation& found,
                     const std::vector<const Case*>& earlier) {
  const Case& test = found.subject;
  rerunner.restart(test);
  if (!rerunner.passes(test)) return false;
  std::vector<std::vector<const Case*>> histories = {{&test}};
  if (!earlier.empty()) {
    histories.insert(histories.end(), {{earlier.back()}, {earlier.front()}, earlier});
  }
  for (std::vector<const Case*>& history : histories) {
    // Twice, so that a kernel that fails at random is not taken for one that keeps state.
    if (!fails_after(rerunner, history, test)) continue;
    if (!fails_after(rerunner, history, test)) continue;
    rerunner.restart(test);
    if (!rerunner.passes(test)) return false;
    shorten(rerunner, history, test);
    std::string after = history.size() == 1 ? history.front()->name : "the cases before it";
    if (history.front() == &test) after = "the same call";
    add_findings(
        found.findings,
        {{Symptom::kCallOrder,
          "only after other calls: state is kept between them, such as a cache or a buffer",
          fmt::format("it passes as the first call, and fails after {}", after)}});
    for (const Case* other : history) found.before.push_back(*other);
    return true;
  }
  return false;
}

void examine_poisons(Investigation& found, const Rerunner::Run& first,
                     const Rerunner::Run& second) {
  if (!differ(first, second)) return;
  const auto is_untouched = [](const Rerunner::Run& run, std::byte poison) {
    const int64_t wrong = run.result.verdict ? run.result.verdict->counts.wrong : 0;
    return run.output.present() && wrong > 0 && count_poisoned(run.output, poison) >= wrong;
  };
  if (is_untouched(first, kPoisons[0]) && is_untouched(second, kPoisons[1])) {
    add_findings(found.findings,
                 {{Symptom::kNeverWritten, "never written",
                   "the wrong outputs keep whichever poison the output held before"}});
  } else {
    add_findings(
        found.findings,
        {{Symptom::kOldOutput, "the result depends on what the output or the workspace held before",
          "it changes with the poison, though the inputs are the same"}});
  }
}

}  // namespace

bool examine_state(Rerunner& rerunner, Investigation& found,
                   const std::vector<const Case*>* earlier) {
  constexpr int kRepeats = 6;
  constexpr int kPatientRepeats = 100;
  const Case& test = found.subject;
  const Rerunner::Run first = rerunner.run(test, {0});
  const Rerunner::Run second = rerunner.run(test, {1});
  if (second.status == Status::kUnknown) return false;
  const bool reproduced = first.status == Status::kFails || second.status == Status::kFails;
  rerunner.poison =
      second.result.severity > first.result.severity && !rerunner.reproduces(first) ? 1 : 0;

  const Rerunner::Run& sample = rerunner.poison == 0 ? first : second;
  int runs = 1;
  bool varies = false;
  bool flips = false;
  for (; runs < (reproduced ? kRepeats : kPatientRepeats) && !flips && rerunner.has_time();
       ++runs) {
    const Rerunner::Run again = rerunner.run(test, {rerunner.poison});
    varies |= differ(sample, again);
    flips = again.status != Status::kUnknown && again.status != sample.status;
  }
  // A failure that comes and goes between equal calls is a race, and not kept state.
  if (!flips && earlier != nullptr && examine_history(rerunner, found, *earlier)) return false;
  if (varies || (!reproduced && rerunner.has_time())) {
    found.repeatable = false;
    add_findings(
        found.findings,
        {{Symptom::kUnrepeatable, "differs between repeats, as with a race or uninitialised memory",
          varies ? fmt::format("{} runs on the same inputs did not all agree", runs)
                 : fmt::format("it failed once, and then passed {} times", runs)}});
    return false;
  }
  if (reproduced) examine_poisons(found, first, second);
  return reproduced;
}

}  // namespace optest
