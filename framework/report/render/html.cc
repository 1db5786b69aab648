#include <algorithm>
#include <cmath>
#include <iterator>
#include <unordered_map>

#include "optest/base/text.h"
#include "optest/report/audit_text.h"
#include "optest/report/failure_groups.h"
#include "optest/report/render/escape.h"
#include "optest/report/render/facts.h"
#include "optest/report/render/render.h"
#include "optest/report/result_text.h"
#include "optest/report/totals.h"
#include "optest/report/weighted_times.h"

// The page's data is positional JSON, which page_basics.js unpacks. What the table needs is parsed
// as the page opens, and the rest a chunk at a time, once a case in it is chosen.

namespace optest {
namespace {

constexpr int kCasesInChunk = 256;

constexpr std::string_view kPage =
#include "page.html.inc"
    ;
constexpr std::string_view kStyle =
#include "page.css.inc"
    ;
constexpr std::string_view kScript =
#include "page_basics.js.inc"
#include "page_case.js.inc"
#include "page_charts.js.inc"
#include "page_findings.js.inc"
#include "page_model.js.inc"
#include "page_overview.js.inc"
#include "page_table.js.inc"
    ;

std::string number(double value) {
  if (std::isnan(value)) return "null";
  // JSON has no infinity, but JavaScript reads this as one.
  if (std::isinf(value)) return value > 0 ? "1e999" : "-1e999";
  return fmt::format("{:.4g}", value);
}

std::string integer(int64_t value) { return std::to_string(value); }
std::string list(const std::vector<std::string>& items) { return "[" + join(items, ",") + "]"; }

template <class Range, class Write>
std::string list(const Range& range, Write write) {
  std::string text = "[";
  for (const auto& item : range) {
    if (text.size() > 1) text += ',';
    text += write(item);
  }
  return text + "]";
}

std::string data_element(const std::string& id, const std::string& json) {
  return fmt::format("<script type=\"application/json\" id=\"{}\">{}</script>\n", id, json);
}

class PageData {
 public:
  std::string elements(const Rendering& rendering) {
    const pb::Report& report = rendering.report;
    std::string chunks;
    for (int first = 0; first < report.cases_size(); first += kCasesInChunk) {
      std::vector<std::string> details;
      for (int i = first; i < std::min(first + kCasesInChunk, report.cases_size()); ++i) {
        details.push_back(details_of(report.cases(i)));
      }
      chunks += data_element(fmt::format("chunk-{}", first / kCasesInChunk), list(details));
    }
    const std::vector<FailureGroup> groups = group_failures(report);
    std::vector<int64_t> group_of(report.cases_size(), -1);
    for (int64_t i = 0; i < std::ssize(groups); ++i) {
      for (const int position : groups[i].cases) group_of[position] = i;
    }
    size_t next = 0;
    const std::string rows = list(report.cases(), [&](const pb::CaseResult& result) {
      return row_of(result, group_of[next++]);
    });
    const std::string findings =
        list(groups, [&](const FailureGroup& group) { return finding_of(report, group); });
    const auto fact = [](const auto& entry) {
      return list({script_string(entry.first), script_string(entry.second)});
    };
    const std::string model = model_of(report);
    const bool measured = std::ranges::any_of(report.cases(), &pb::CaseResult::has_timing);
    return data_element(
               "report",
               fmt::format(R"({{"facts":{},"caveat":{},"errors":{},"measured":{},"gate":{},)"
                           R"("chunk":{},"words":{},"rows":{},"findings":{},"model":{}}})",
                           list(run_facts(report.run()), fact), script_string(caveat_of(report)),
                           list(report.errors(), script_string), measured, gate_of(rendering.gate),
                           kCasesInChunk, list(words_), rows, findings, model)) +
           chunks;
  }

 private:
  // Text that many cases share is stored once.
  std::string word(const std::string& text) {
    const auto [entry, first] = positions_.try_emplace(text, words_.size());
    if (first) words_.push_back(script_string(text));
    return std::to_string(entry->second);
  }

  std::string model_of(const pb::Report& report) {
    std::vector<std::string> calls;
    for (int i = 0; i < report.cases_size(); ++i) {
      if (!report.cases(i).has_call()) continue;
      const pb::ModelCall& call = report.cases(i).call();
      calls.push_back(list({integer(i), word(call.module()), integer(call.backward() ? 1 : 0)}));
    }
    const auto time_of = [&](const WeightedTime& time) {
      return list({integer(time.position), std::to_string(report.cases(time.position).calls()),
                   number(time.seconds), number(time.share)});
    };
    return fmt::format(R"({{"lines":{},"calls":{},"times":{}}})",
                       list(audit_summary_lines(report.run().audit()), script_string), list(calls),
                       list(weighted_times(report), time_of));
  }

  static std::string gate_of(const GateResult* gate) {
    if (gate == nullptr) return "null";
    const auto change_of = [](const GateChange& change) {
      return list({integer(static_cast<int>(change.kind)), script_string(change.case_name),
                   script_string(kGateSubjects[change.subject]), script_string(change.numbers)});
    };
    return list({script_string(gate->baseline), std::to_string(gate->compared),
                 list(gate->changes, change_of)});
  }

  static std::string finding_of(const pb::Report& report, const FailureGroup& group) {
    const pb::CaseResult& example = report.cases(group.example);
    const pb::Element& worst = example.accuracy().worst();
    const bool by_values = example.failure() == pb::WRONG_OUTPUT && !worst.got_text().empty();
    const std::string seen = by_values ? fmt::format("{}{}got {}, expected {}", worst.operands(),
                                                     worst.operands().empty() ? "" : ": ",
                                                     worst.got_text(), worst.expected_text())
                                       : first_line(example.message());
    return list({integer(group.example), std::to_string(group.cases.size()),
                 script_string(join(group.dtypes, ", ")), script_string(example.output()),
                 script_string(example.diagnosis().empty() ? "" : example.diagnosis(0).summary()),
                 std::to_string(group.with_cause), script_string(seen),
                 script_string(example.smallest())});
  }

  // `finding` is its place among the findings, or -1.
  std::string row_of(const pb::CaseResult& result, int64_t finding) {
    const pb::Accuracy& accuracy = result.accuracy();
    const bool judged = result.has_accuracy();
    std::vector<std::string> cells = {script_string(result.name()),
                                      integer(result.status()),
                                      word(operator_of(result)),
                                      word(result.dtype()),
                                      judged ? number(share_of(accuracy)) : "null",
                                      judged ? number(accuracy.metrics().max_ulp()) : "null",
                                      integer(accuracy.weak() || accuracy.weak_to_copy() ? 1 : 0),
                                      integer(result.severity()),
                                      integer(finding)};
    if (const std::optional<Speed> speed = speed_of(result)) {
      cells.insert(cells.end(),
                   {speed->modelled ? integer(result.modelled().cycles()) : number(speed->seconds),
                    number(speed->io_efficiency), number(speed->compute_efficiency),
                    number(speed->bytes_per_second), number(speed->operations_per_second)});
    }
    return list(cells);
  }

  // The share that is used of the limit or, under another method, of the tightest threshold.
  static double share_of(const pb::Accuracy& accuracy) {
    if (is_judged_by_limits(accuracy)) {
      return accuracy.metrics().limit_used();
    }
    double share = 0;
    for (const pb::Threshold& threshold : accuracy.thresholds()) {
      if (threshold.value() > 0) share = std::max(share, threshold.value() / threshold.threshold());
    }
    return share;
  }

  std::string details_of(const pb::CaseResult& result) {
    const auto cause_of = [](const pb::Finding& finding) {
      return list({script_string(finding.summary()), script_string(finding.evidence()),
                   script_string(finding.remedy())});
    };
    const auto output_of = [&](const pb::OutputResult& output) {
      return list({word(output.name()), word(output.dtype()), word(verdict_word(output)),
                   number(share_of(output.accuracy())),
                   number(output.accuracy().metrics().max_ulp())});
    };
    std::vector<std::string> notes(result.notes().begin(), result.notes().end());
    if (!result.diagnosis_note().empty()) notes.push_back(result.diagnosis_note());
    // Most replay commands differ only by the case's name, so the text around it is shared.
    const std::string& replay = result.replay();
    const size_t at = replay.rfind(result.name());
    const std::string pieces =
        at == std::string::npos
            ? list({word(replay)})
            : list({word(replay.substr(0, at)), word(replay.substr(at + result.name().size()))});
    const std::vector<std::string> checks(result.checks().begin(), result.checks().end());
    return list({word(result.message()), word(result.source()), pieces, word(join(checks, ", ")),
                 list(result.diagnosis(), cause_of),
                 result.has_accuracy() ? accuracy_of(result.accuracy()) : "0",
                 timing_of(result.timing()), timing_of(result.against()), word(result.output()),
                 list(result.outputs(), output_of), word(join(notes, "\n"))});
  }

  std::string accuracy_of(const pb::Accuracy& accuracy) {
    const auto threshold_of = [&](const pb::Threshold& check) {
      return list({word(check.metric()), number(check.value()), number(check.threshold()),
                   word(check.source()), integer(check.passed() ? 1 : 0)});
    };
    const pb::Metrics& metrics = accuracy.metrics();
    const pb::Element& worst = accuracy.worst();
    const pb::ErrorSample& sample = accuracy.sample();
    const pb::ErrorMap& map = accuracy.map();
    const auto rough = [](float ulps) {
      return std::isfinite(ulps) ? fmt::format("{:.2g}", ulps) : "-1";
    };
    return list({
        integer(accuracy.judged()),
        word(join(remarks_on(accuracy), "; ")),
        list({number(metrics.mean_ulp()), number(metrics.bias()), number(metrics.diff1()),
              number(metrics.diff2()), number(metrics.diff3()), number(metrics.diff3_2())}),
        list(accuracy.thresholds(), threshold_of),
        worst.got_text().empty()
            ? "0"
            : list({list(worst.index(), integer), script_string(worst.got_text()),
                    script_string(worst.expected_text())}),
        sample.elements() == 0
            ? "0"
            : list({list(sample.ulp_counts(), integer), list(sample.max_ulp_by_x(), rough),
                    number(sample.x_min()), number(sample.x_max()),
                    integer(sample.x_is_input() ? 1 : 0)}),
        map.rows().empty() || map.cell_size() != 2
            ? "0"
            : list({list(map.shape(), integer), list(map.cell(), integer),
                    list(map.tile(), integer), list(map.view(), integer),
                    list(map.rows(), [&](const std::string& row) { return word(row); })}),
    });
  }

  // The plot has room for no more samples than these, so it takes them at even steps.
  std::string timing_of(const pb::Timing& timing) {
    constexpr int kMostSamples = 120;
    if (timing.sample_count() == 0) return "0";
    std::vector<std::string> samples;
    const int count = std::min(timing.samples_size(), kMostSamples);
    samples.reserve(count);
    for (int64_t i = 0; i < count; ++i) {
      samples.push_back(
          number(timing.samples(static_cast<int>(i * timing.samples_size() / count))));
    }
    return list({number(timing.median_seconds()), number(timing.spread()),
                 integer(timing.sample_count()), word(timing.clock()),
                 integer(timing.settled() ? 1 : 0), list(samples)});
  }

  std::unordered_map<std::string, size_t> positions_;
  std::vector<std::string> words_;
};

}  // namespace

std::string render_html(const Rendering& rendering) {
  const std::string totals = Totals::of(rendering.report).text();
  return fmt::format(kPage, fmt::arg("totals", totals), fmt::arg("style", kStyle),
                     fmt::arg("data", PageData().elements(rendering)), fmt::arg("script", kScript));
}

}  // namespace optest
