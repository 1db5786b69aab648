#include <algorithm>
#include <functional>
#include <map>

#include "optest/base/text.h"
#include "optest/report/audit_text.h"
#include "optest/report/failure_groups.h"
#include "optest/report/render/escape.h"
#include "optest/report/render/facts.h"
#include "optest/report/render/render.h"
#include "optest/report/result_text.h"
#include "optest/report/totals.h"
#include "optest/report/weighted_times.h"

namespace optest {
namespace {

using Cases = std::vector<const pb::CaseResult*>;
using Cells = std::vector<std::string>;

// A pull request's description has room for no more.
constexpr size_t kMostRows = 200;
constexpr size_t kMostFailures = 20;

std::string percent(double share) { return fmt::format("{:.0f}%", 100 * share); }
std::string figure(double value) { return fmt::format("{:.3g}", value); }

std::string result_word(const pb::CaseResult& result) {
  if (result.status() != pb::FAILED) return status_word(result.status());
  const std::string severity = severity_word(result.severity());
  return severity.empty() ? "FAILED" : "FAILED, " + severity;
}

std::string thresholds_text(const pb::Accuracy& accuracy) {
  Cells parts;
  for (const pb::Threshold& threshold : accuracy.thresholds()) {
    if (threshold.metric() == "limit_used") {
      parts.push_back(threshold.source());
    } else if (threshold.metric() != "bias" || !threshold.passed()) {
      parts.push_back(fmt::format("{} within {:.3g}", threshold.metric(), threshold.threshold()));
    }
  }
  return join(parts, "; ");
}

Cells accuracy_row(const std::string& name, const std::string& word, const pb::Accuracy& accuracy) {
  const pb::Metrics& metrics = accuracy.metrics();
  Cells verdict = remarks_on(accuracy);
  verdict.insert(verdict.begin(), word);
  return {name,
          join(verdict, "; "),
          metrics.limit_used() <= 10 ? percent(metrics.limit_used())
                                     : figure(metrics.limit_used()) + " times",
          figure(metrics.max_ulp()),
          figure(metrics.diff1()),
          figure(metrics.diff2()),
          thresholds_text(accuracy)};
}

// One for each output.
std::vector<Cells> accuracy_rows(const pb::CaseResult& result) {
  if (result.outputs().empty()) {
    return {accuracy_row(result.name(), result_word(result), result.accuracy())};
  }
  std::vector<Cells> rows;
  for (const pb::OutputResult& output : result.outputs()) {
    rows.push_back(accuracy_row(fmt::format("{}, output {}", result.name(), output.name()),
                                verdict_word(output), output.accuracy()));
  }
  return rows;
}

Cells speed_row(const pb::CaseResult& result) {
  const Speed speed = speed_of(result).value_or(Speed{});
  const auto known = [](double share) { return share > 0 ? percent(share) : ""; };
  return {result.name(),
          speed.modelled ? std::to_string(result.modelled().cycles()) : seconds_text(speed.seconds),
          speed.modelled ? seconds_text(speed.seconds) : percent(result.timing().spread()),
          rate_text(speed.bytes_per_second, "B/s"),
          rate_text(speed.operations_per_second, "op/s"),
          known(speed.io_efficiency),
          known(speed.compute_efficiency),
          speed.bottleneck == "io" ? "IO" : speed.bottleneck};
}

class Document {
 public:
  explicit Document(const Rendering& rendering) : report_(rendering.report) {
    summary();
    if (rendering.gate != nullptr) comparison(*rendering.gate);
    model();
    failures();
    accuracy();
    parameter_checks();
    model_time();
    speed(true);
    speed(false);
    skips();
  }

  std::string text;

 private:
  void paragraph(const std::string& markdown) { text += "\n" + markdown + "\n"; }

  // `alignments` has an l or an r for each column.
  void table(const Cells& headings, std::string_view alignments, const std::vector<Cells>& rows) {
    text += "\n| " + join(headings, " | ") + " |\n|";
    for (const char side : alignments) text += side == 'r' ? "--:|" : "---|";
    for (size_t i = 0; i < std::min(rows.size(), kMostRows); ++i) {
      text += "\n|";
      for (const std::string& cell : rows[i]) text += " " + markdown_text(cell) + " |";
    }
    text += "\n";
    say_rest(rows.size(), kMostRows);
  }

  void say_rest(size_t count, size_t shown) {
    if (count > shown) paragraph(fmt::format("And {} more, in the HTML page.", count - shown));
  }

  Cases cases_where(const std::function<bool(const pb::CaseResult&)>& wanted) const {
    Cases cases;
    for (const pb::CaseResult& result : report_.cases()) {
      if (wanted(result)) cases.push_back(&result);
    }
    return cases;
  }

  // The cases, or if they are too many, the one of each operator and type that scores highest.
  Cases chosen_from(Cases cases, const char* which,
                    const std::function<double(const pb::CaseResult&)>& score) {
    if (cases.size() > kMostRows) {
      paragraph(fmt::format("Of {} cases, the {} of each operator and type.", cases.size(), which));
      std::map<std::string, const pb::CaseResult*> chosen;
      for (const pb::CaseResult* result : cases) {
        const pb::CaseResult*& best = chosen[operator_of(*result) + "/" + result->dtype()];
        if (best == nullptr || score(*result) > score(*best)) best = result;
      }
      cases.clear();
      for (const auto& [group, result] : chosen) cases.push_back(result);
    }
    return cases;
  }

  void summary() {
    text = fmt::format("# Operator tests: {}\n", Totals::of(report_).text());
    if (const std::string caveat = caveat_of(report_); !caveat.empty()) {
      paragraph("**" + caveat + "**");
    }
    text += "\n";
    for (const auto& [label, value] : run_facts(report_.run())) {
      text += fmt::format("- {}: {}\n", label, markdown_text(value));
    }
    std::vector<Cells> errors;
    for (const std::string& error : report_.errors()) errors.push_back({error});
    for (const pb::CaseResult& result : report_.cases()) {
      if (result.status() == pb::INVALID) errors.push_back({result_text(result)});
    }
    if (errors.empty()) return;
    paragraph("## Faults in the cases");
    table({"Fault"}, "l", errors);
  }

  void comparison(const GateResult& gate) {
    paragraph("## Comparison");
    paragraph(markdown_text(gate.summary()) + ".");
    std::map<GateChange::Kind, std::vector<Cells>> rows;
    for (const auto& [kind, subject, numbers, case_name] : gate.changes) {
      rows[kind].push_back({case_name, std::string(kGateSubjects[subject]), numbers});
    }
    for (const auto& [kind, of_kind] : rows) {
      paragraph(fmt::format("### {}", kGateHeadings[kind]));
      table({"Case", "What", "Change"}, "lll", of_kind);
    }
  }

  void model() {
    if (!report_.run().has_audit()) return;
    paragraph("## The model");
    for (const std::string& line : audit_summary_lines(report_.run().audit())) {
      paragraph(markdown_text(line));
    }
    const std::string failures = join(audit_failure_paragraphs(report_), "\n");
    if (!failures.empty()) paragraph("<pre>\n" + xml_text(failures) + "\n</pre>");
  }

  void model_time() {
    const std::vector<WeightedTime> times = weighted_times(report_);
    if (times.empty()) return;
    paragraph(times[0].modelled ? "## The model's time, modelled"
                                : "## The model's time, measured");
    std::vector<Cells> rows;
    for (const WeightedTime& time : times) {
      const pb::CaseResult& result = report_.cases(time.position);
      rows.push_back({result.name(), std::to_string(result.calls()), seconds_text(time.seconds),
                      percent(time.share)});
    }
    table({"Case", "Calls", "Time of all", "Share"}, "lrrr", rows);
  }

  void failures() {
    const std::vector<FailureGroup> groups = group_failures(report_);
    if (groups.empty()) return;
    paragraph("## Failures");
    std::vector<Cells> rows;
    for (const FailureGroup& group : groups) {
      const pb::CaseResult& example = report_.cases(group.example);
      std::string cause = example.diagnosis().empty() ? "" : example.diagnosis(0).summary();
      if (!cause.empty() && group.with_cause < group.cases.size()) {
        cause += fmt::format(" (shown in {} of them)", group.with_cause);
      }
      rows.push_back({severity_word(example.severity()), operator_of(example), example.output(),
                      join(group.dtypes, ", "), std::to_string(group.cases.size()), cause});
    }
    table({"Severity", "Operator", "Output", "Types", "Cases", "Cause"}, "llllrl", rows);
    paragraph("An example of each:");
    for (size_t i = 0; i < std::min(groups.size(), kMostFailures); ++i) {
      // Nothing is read as Markdown until the element closes, which escaped text can't make it do.
      paragraph("<pre>\n" + xml_text(result_text(report_.cases(groups[i].example))) + "\n</pre>");
    }
    say_rest(groups.size(), kMostFailures);
  }

  void accuracy() {
    const Cases cases = cases_where(&pb::CaseResult::has_accuracy);
    if (cases.empty()) return;
    paragraph("## Accuracy");
    const auto badness = [](const pb::CaseResult& result) {
      const double rank = result.status() == pb::FAILED ? 1 + result.severity() : 0;
      return 1e9 * rank + std::min(result.accuracy().metrics().limit_used(), 1e8);
    };
    std::vector<Cells> rows;
    for (const pb::CaseResult* result : chosen_from(cases, "worst", badness)) {
      for (Cells& row : accuracy_rows(*result)) rows.push_back(std::move(row));
    }
    table({"Case", "Result", "Limit used", "Max ULP", "DIFF1", "DIFF2", "Threshold"}, "llrrrrl",
          rows);
  }

  void parameter_checks() {
    constexpr std::string_view kMark = "/refuses=";
    std::vector<Cells> rows;
    for (const pb::CaseResult& result : report_.cases()) {
      const size_t mark = result.name().find(kMark);
      if (mark == std::string::npos) continue;
      const std::string rest = result.name().substr(mark + kMark.size());
      rows.push_back({result.name(), rest.substr(0, rest.find('/')), result_word(result),
                      first_line(result.message())});
    }
    if (rows.empty()) return;
    paragraph("## Parameter checks");
    table({"Illegal call", "Fault", "Result", "Answer"}, "llll", rows);
  }

  void speed(bool modelled) {
    const Cases cases = cases_where([&](const pb::CaseResult& result) {
      const std::optional<Speed> found = speed_of(result);
      return found && found->modelled == modelled;
    });
    if (cases.empty()) return;
    paragraph(modelled ? "## Performance, modelled" : "## Performance, measured");
    if (modelled) paragraph("From a software model of the chip. Nothing was measured on hardware.");
    const auto size = [](const pb::CaseResult& result) { return result.work().bytes(); };
    std::vector<Cells> rows;
    for (const pb::CaseResult* result : chosen_from(cases, "largest", size)) {
      rows.push_back(speed_row(*result));
    }
    table({"Case", modelled ? "Modelled cycles" : "Median", modelled ? "Modelled time" : "Spread",
           "Bytes", "Operations", "IO efficiency", "Compute efficiency", "Bottleneck"},
          "lrrrrrrl", rows);
  }

  void skips() {
    std::vector<Cells> rows;
    for (const pb::CaseResult& result : report_.cases()) {
      if (result.status() == pb::SKIPPED) {
        rows.push_back({result.name(), first_line(result.message())});
      }
    }
    if (rows.empty()) return;
    paragraph("## Skipped");
    table({"Case", "Reason"}, "ll", rows);
  }

  const pb::Report& report_;
};

}  // namespace

std::string render_markdown(const Rendering& rendering) { return Document(rendering).text; }

}  // namespace optest
