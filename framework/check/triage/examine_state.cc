// Whether a failure comes from the case, or from chance, the old output or earlier calls.

#include <algorithm>
#include <cmath>

#include "optest/check/triage/investigation.h"
#include "optest/suite/guarded.h"

namespace optest {
namespace {

using Answer = Lab::Answer;

// By more than another order of addition would cause.
bool differ(const Lab::Run& a, const Lab::Run& b) {
  if (a.answer == Answer::kUnknown || b.answer == Answer::kUnknown) return false;
  if (a.answer != b.answer) return true;
  if (!a.output.present() || !b.output.present()) return false;
  const double limit = a.result.accuracy().worst().limit();
  return !std::ranges::equal(a.output.to_doubles(), b.output.to_doubles(), [&](double x, double y) {
    return x == y || (std::isnan(x) && std::isnan(y)) ||
           std::abs(x - y) <= 2 * limit + std::min(std::abs(x), std::abs(y)) / 256;
  });
}

bool fails_after(Lab& lab, const std::vector<const Case*>& before, const Case& test) {
  lab.restart(test);
  for (const Case* other : before) lab.run(*other, {});
  return lab.fails(test);
}

// Keeps one half for as long as that is enough.
void shorten(Lab& lab, std::vector<const Case*>& history, const Case& test) {
  while (history.size() > 1) {
    const auto middle = history.begin() + std::ssize(history) / 2;
    std::vector<const Case*> half(history.begin(), middle);
    if (!fails_after(lab, half, test)) {
      half.assign(middle, history.end());
      if (!fails_after(lab, half, test)) return;
    }
    history = std::move(half);
  }
}

// True if it passes as a worker's first call, and fails after certain others.
bool examine_history(Lab& lab, Investigation& found, const std::vector<const Case*>& earlier) {
  const Case& test = found.subject;
  lab.restart(test);
  if (!lab.passes(test)) return false;
  std::vector<std::vector<const Case*>> histories = {{&test}};
  if (!earlier.empty()) {
    histories.insert(histories.end(), {{earlier.back()}, {earlier.front()}, earlier});
  }
  for (std::vector<const Case*>& history : histories) {
    // Twice, so that a kernel that fails at random is not taken for one that keeps state.
    if (!fails_after(lab, history, test)) continue;
    if (!fails_after(lab, history, test)) continue;
    lab.restart(test);
    if (!lab.passes(test)) return false;
    shorten(lab, history, test);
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

void examine_poisons(Lab& lab, Investigation& found, const Lab::Run& first,
                     const Lab::Run& second) {
  if (!differ(first, second)) return;
  const auto is_untouched = [](const Lab::Run& run, std::byte poison) {
    return run.output.present() && run.result.accuracy().wrong() > 0 &&
           count_poisoned(run.output, poison) >= run.result.accuracy().wrong();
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
  lab.poison = first.answer == Answer::kFails ? 0 : 1;
}

}  // namespace

bool examine_state(Lab& lab, Investigation& found, const std::vector<const Case*>* earlier) {
  constexpr int kRepeats = 6;
  constexpr int kPatientRepeats = 100;
  const Case& test = found.subject;
  const Lab::Run first = lab.run(test, {0});
  const Lab::Run second = lab.run(test, {1});
  if (second.answer == Answer::kUnknown) return false;
  const bool reproduced = first.answer == Answer::kFails || second.answer == Answer::kFails;
  lab.poison = first.answer == Answer::kFails || !reproduced ? 0 : 1;

  const Lab::Run& sample = lab.poison == 0 ? first : second;
  int runs = 1;
  bool varies = false;
  bool flips = false;
  for (; runs < (reproduced ? kRepeats : kPatientRepeats) && !flips && lab.has_time(); ++runs) {
    const Lab::Run again = lab.run(test, {lab.poison});
    varies |= differ(sample, again);
    flips = again.answer != Answer::kUnknown && again.answer != sample.answer;
  }
  // State makes a repeated call wrong every time, or never. Chance makes it come and go.
  if (!flips && earlier != nullptr && examine_history(lab, found, *earlier)) return false;
  if (varies || (!reproduced && lab.has_time())) {
    found.repeatable = false;
    add_findings(
        found.findings,
        {{Symptom::kUnrepeatable, "differs between repeats, as with a race or uninitialised memory",
          varies ? fmt::format("{} runs on the same inputs did not all agree", runs)
                 : fmt::format("it failed once, and then passed {} times", runs)}});
    return false;
  }
  if (reproduced) examine_poisons(lab, found, first, second);
  return reproduced;
}

}  // namespace optest
