#include "optest/check/triage/bug_report.h"

#include <algorithm>
#include <map>

#include "optest/base/plural.h"
#include "optest/base/quoting.h"
#include "optest/judge/element_text.h"
#include "optest/report/advice.h"
#include "optest/report/result_text.h"
#include "optest/runner/result_proto.h"

namespace optest {
namespace {

std::vector<std::string> types_of(const Bug& bug) {
  std::vector<std::string> types;
  for (const Result* result : bug.results) {
    if (std::ranges::count(types, result->dtype) == 0) types.push_back(result->dtype);
  }
  return types;
}

std::string causes_text(const Bug& bug) {
  std::string text;
  for (const Finding& finding : bug.example().findings) {
    text += indented(cause_text(finding.summary, finding.evidence));
    const size_t shown = std::ranges::count_if(bug.results, [&](const Result* result) {
      return has_symptom(result->findings, finding.symptom);
    });
    if (shown < bug.results.size()) text += fmt::format("; shown in {} of these cases", shown);
  }
  return text;
}

// For each type, the contract line that mends the most cases. Each was judged again under it.
std::string advice_text(const Bug& bug) {
  std::string text;
  for (const std::string& dtype : types_of(bug)) {
    std::map<std::string, size_t> mended;
    size_t cases = 0;
    for (const Result* result : bug.results) {
      if (result->dtype != dtype) continue;
      ++cases;
      for (const Finding& finding : result->findings) {
        if (!finding.remedy.empty()) ++mended[finding.remedy];
      }
    }
    if (mended.empty()) continue;
    const auto best =
        std::ranges::max_element(mended, {}, [](const auto& entry) { return entry.second; });
    text += indented(remedy_text(best->first));
    text += indented(mends_text(best->second, cases, dtype), "    ");
  }
  return text;
}

// The example is the plainest case, and another may show far better how bad the bug is.
std::string worst_element_text(const Bug& bug) {
  const auto times_over = [](const Result* result) {
    return result->failure == Result::Failure::kWrongOutput ? result->times_over_limit() : 0;
  };
  const Result* worst = std::ranges::max(bug.results, {}, times_over);
  if (times_over(worst) <= 2 * bug.example().times_over_limit() || !worst->verdict ||
      !worst->verdict->worst) {
    return "";
  }
  return indented("worst of all in " + worst->name) +
         indented(worst_text(*worst->verdict->worst), "    ");
}

std::string notes_text(const Bug& bug) {
  std::string text;
  for (const std::string& note : bug.example().notes) text += indented("note: " + note);
  if (bug.not_examined > 0) {
    text += indented(fmt::format(
        "note: the budget ran out before the experiments on {} were done; --budget gives more",
        counted(bug.not_examined, "case")));
  } else if (!bug.example().diagnosis_note.empty()) {
    text += indented("note: " + bug.example().diagnosis_note);
  }
  return text;
}

}  // namespace

std::string bug_text(const Bug& bug) {
  const Result& example = bug.example();
  std::string text = fmt::format("FAIL {} ({}): {}, {}", example.op, join(types_of(bug), ", "),
                                 counted(bug.results.size(), "case"),
                                 failure_label(to_proto(example.severity), example.output));
  text += causes_text(bug) + advice_text(bug);
  // Beside a wrong output, what was printed is mostly warnings. The report and the replay have it.
  const size_t end = example.verdict ? example.message.find("\nit printed:") : std::string::npos;
  text +=
      indented("for example " + example.name) + indented(example.message.substr(0, end), "    ");
  text += worst_element_text(bug);
  if (!bug.smallest.empty()) text += indented("smallest failing case: " + bug.smallest);
  if (!bug.tensors.empty()) text += indented("saved: " + bug.tensors.string());
  if (!bug.unsaved.empty()) text += indented("no case was saved: " + bug.unsaved);
  return printable(text + notes_text(bug) + indented("replay: " + example.replay));
}

std::vector<Result> results_of(const pb::Report& report) {
  std::vector<Result> results;
  results.reserve(report.cases_size());
  for (const pb::CaseResult& entry : report.cases()) results.push_back(from_proto(entry));
  return results;
}

void record_bug(const Bug& bug, const std::vector<Result>& results, pb::Report& report) {
  for (const Result* result : bug.results) {
    pb::CaseResult& entry = *report.mutable_cases(static_cast<int>(result - results.data()));
    record_diagnosis(*result, entry);
    entry.set_example(bug.example().name);
    entry.set_replay(printable(result->replay));
    if (result == &bug.example()) entry.set_smallest(printable(bug.smallest));
  }
}

}  // namespace optest
