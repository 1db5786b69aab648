#include "optest/report/audit_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "optest/base/plural.h"
#include "optest/base/text.h"
#include "optest/report/render/facts.h"
#include "optest/report/result_text.h"

namespace optest {
namespace {

using Results = std::vector<const pb::CaseResult*>;

// Rounded down, so that 100% means all.
double percent_of(uint64_t part, uint64_t whole) {
  return std::floor(1000 * static_cast<double>(part) / static_cast<double>(whole)) / 10;
}

std::string paragraph_of(const std::string& title, const pb::CaseResult& result) {
  const std::string label =
      result.outputs().empty() ? "" : " in the output `" + result.output() + "`";
  std::string text = fmt::format("FAIL {}{}: {}", title, label, call_text(result.call()));
  if (!result.call().line().empty()) text += indented("at " + result.call().line());
  const std::string details = result_text(result, /*with_advice=*/false);
  return text + details.substr(std::min(details.find('\n'), details.size()));
}

// One for each severity, operator and direction, in the order in which they first fail.
std::vector<std::string> kinds_of_failure(const Results& failures) {
  std::vector<Results> kinds;
  std::map<std::tuple<int, std::string, bool>, size_t> positions;
  for (const pb::CaseResult* result : failures) {
    const auto [entry, is_new] = positions.try_emplace(
        {result->severity(), result->call().op(), result->call().backward()}, kinds.size());
    if (is_new) kinds.emplace_back();
    kinds[entry->second].push_back(result);
  }
  std::vector<std::string> lines;
  for (const Results& kind : kinds) {
    const pb::CaseResult& first = *kind.front();
    std::string line = fmt::format("FAIL {}, {}: {}{}", counted(kind.size(), "call"),
                                   severity_word(first.severity()), kind.size() > 1 ? "from " : "",
                                   call_text(first.call()));
    line += indented(first.diagnosis().empty() ? first_line(first.message())
                                               : "cause: " + first.diagnosis(0).summary());
    lines.push_back(std::move(line));
  }
  return lines;
}

}  // namespace

std::string call_text(const pb::ModelCall& call) {
  return fmt::format("call {}, {}({}){}{}", call.position(), call.op(), call.inputs(),
                     call.module().empty() ? "" : ", in " + call.module(),
                     call.backward() ? ", backward" : "");
}

std::vector<std::string> audit_failure_paragraphs(const pb::Report& report) {
  Results failures;
  for (const pb::CaseResult& result : report.cases()) {
    if (result.status() == pb::FAILED) failures.push_back(&result);
  }
  if (failures.empty()) return {};
  std::ranges::stable_sort(failures, std::greater(), &pb::CaseResult::severity);
  const pb::CaseResult* first = failures.front();
  const pb::CaseResult* worst = *std::ranges::max_element(failures, {}, [](const auto* result) {
    const bool by_values = result->failure() == pb::WRONG_OUTPUT;
    return std::pair(result->severity(),
                     by_values ? result->accuracy().metrics().limit_used() : HUGE_VAL);
  });
  const std::string severity = severity_word(first->severity());
  std::vector<std::string> paragraphs = {paragraph_of(
      fmt::format("the first{}, {}", worst == first ? " and the worst" : "", severity), *first)};
  if (worst != first) paragraphs.push_back(paragraph_of("the worst, " + severity, *worst));
  std::erase_if(failures, [&](const auto* result) { return result == first || result == worst; });
  for (std::string& line : kinds_of_failure(failures)) paragraphs.push_back(std::move(line));
  return paragraphs;
}

std::vector<std::string> audit_summary_lines(const pb::Audit& audit) {
  std::vector<std::string> lines(audit.notes().begin(), audit.notes().end());
  const auto add_origin = [&](const char* what, const pb::ModelCall& call) {
    lines.push_back(fmt::format("the first {} arose in {}{}", what, call_text(call),
                                call.line().empty() ? "" : ", at " + call.line()));
  };
  if (audit.has_first_infinity()) add_origin("infinity", audit.first_infinity());
  if (audit.has_first_nan()) add_origin("NaN", audit.first_nan());
  if (audit.calls() == 0) return lines;
  std::string share =
      fmt::format("judged {} of {} ({}%)", audit.judged(), counted(audit.calls(), "call"),
                  percent_of(audit.judged(), audit.calls()));
  if (audit.repeats() > 0) {
    share +=
        fmt::format("; with the {} that repeat one of those on other data, {}%", audit.repeats(),
                    percent_of(audit.judged() + audit.repeats(), audit.calls()));
  }
  lines.push_back(share);
  return lines;
}

std::vector<std::string> not_judged_lines(const pb::Report& report) {
  std::vector<std::string> lines;
  for (const pb::CaseResult& result : report.cases()) {
    if (result.status() != pb::SKIPPED || result.calls() == 0) continue;
    lines.push_back(fmt::format("SKIP {} of {}, not judged: {}", counted(result.calls(), "call"),
                                result.op(), first_line(result.message())));
  }
  return lines;
}

}  // namespace optest
