#include "optest/base/text.h"
#include "optest/report/render/escape.h"
#include "optest/report/render/facts.h"
#include "optest/report/render/render.h"
#include "optest/report/result_text.h"

namespace optest {
namespace {

// The columns are named where they are filled, so that the two can't drift apart.
class Row {
 public:
  explicit Row(bool heading) : heading_(heading) {}

  void text(const char* column, std::string_view value) {
    cells_.push_back(heading_ ? column : csv_cell(value));
  }
  template <class Number>
  void number(const char* column, bool known, Number value) {
    cells_.push_back(heading_ ? column : (known ? fmt::format("{}", value) : ""));
  }
  std::string line() const { return join(cells_, ",") + "\r\n"; }

 private:
  bool heading_;
  std::vector<std::string> cells_;
};

void add_accuracy(const pb::CaseResult& result, Row& row) {
  const bool known = result.has_accuracy();
  const pb::Accuracy& accuracy = result.accuracy();
  const pb::Metrics& metrics = accuracy.metrics();
  row.number("judged", known, accuracy.judged());
  row.number("wrong", known, accuracy.wrong());
  row.number("limit_used", known, metrics.limit_used());
  row.number("max_ulp", known, metrics.max_ulp());
  row.number("mean_ulp", known, metrics.mean_ulp());
  row.number("bias", known, metrics.bias());
  row.number("diff1", known, metrics.diff1());
  row.number("diff2", known, metrics.diff2());
  row.number("diff3", known, metrics.diff3());
  row.number("diff3_2", known, metrics.diff3_2());
}

void add_speed(const pb::CaseResult& result, Row& row) {
  const pb::Modelled& modelled = result.modelled();
  row.number("modelled_cycles", result.has_modelled(), modelled.cycles());
  row.number("modelled_io_efficiency", result.has_modelled(), modelled.io_efficiency());
  row.number("modelled_compute_efficiency", result.has_modelled(), modelled.compute_efficiency());
  row.text("modelled_bottleneck", modelled.bottleneck());
  const pb::Timing& timing = result.timing();
  row.number("measured_seconds", result.has_timing(), timing.median_seconds());
  row.number("measured_spread", result.has_timing(), timing.spread());
  row.number("measured_samples", result.has_timing(), timing.sample_count());
  row.text("measured_clock", timing.clock());
  row.number("measured_bytes_per_second", result.has_timing(), timing.bytes_per_second());
  row.number("measured_operations_per_second", result.has_timing(), timing.operations_per_second());
  row.number("measured_io_efficiency", timing.io_efficiency() > 0, timing.io_efficiency());
  row.number("measured_compute_efficiency", timing.compute_efficiency() > 0,
             timing.compute_efficiency());
  row.text("measured_bottleneck", timing.bottleneck());
  row.number("against_seconds", result.against().sample_count() > 0,
             result.against().median_seconds());
}

// "codes: passed, limit_used 0; scale: imprecise, limit_used 3.5"
std::string outputs_text(const pb::CaseResult& result) {
  std::vector<std::string> parts;
  for (const pb::OutputResult& output : result.outputs()) {
    parts.push_back(fmt::format("{}: {}, limit_used {:.3g}", output.name(), verdict_word(output),
                                output.accuracy().metrics().limit_used()));
  }
  return join(parts, "; ");
}

std::string line_of(const pb::CaseResult& result, bool heading) {
  Row row(heading);
  row.text("name", result.name());
  row.text("status", status_word(result.status()));
  row.text("op", operator_of(result));
  row.text("dtype", result.dtype());
  add_accuracy(result, row);
  add_speed(result, row);
  row.text("remarks", join(remarks_on(result.accuracy()), "; "));
  row.text("message", result.message());
  std::vector<std::string> findings;
  for (const pb::Finding& finding : result.diagnosis()) findings.push_back(finding_text(finding));
  row.text("diagnosis", join(findings, "\n"));
  row.text("source", result.source());
  row.text("replay", result.replay());
  // New columns go last, as scripts may count them.
  row.text("severity", severity_word(result.severity()));
  row.text("output", result.output());
  row.text("outputs", outputs_text(result));
  return row.line();
}

}  // namespace

std::string render_csv(const Rendering& rendering) {
  std::string csv = line_of({}, true);
  for (const pb::CaseResult& result : rendering.report.cases()) csv += line_of(result, false);
  return csv;
}

}  // namespace optest
