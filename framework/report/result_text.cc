#include "optest/report/result_text.h"

#include <fmt/format.h>

#include <algorithm>
#include <vector>

#include "optest/base/text.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

std::string accuracy_text(const pb::Accuracy& accuracy, std::string_view dtype) {
  const pb::Metrics& metrics = accuracy.metrics();
  if (accuracy.judged() == 0) return "no elements";
  if (metrics.diff3_2() == 0) return "exact";
  if (!is_judged_by_limits(accuracy)) {
    return fmt::format("DIFF1 {:.2g}, DIFF2 {:.2g}", metrics.diff1(), metrics.diff2());
  }
  const std::string share = is_limited_by_rounding(accuracy, dtype)
                                ? "within rounding"
                                : fmt::format("{:.0f}% of limit", 100 * metrics.limit_used());
  // Where a sum cancels to nearly zero, a right result is any number of ULP off.
  constexpr double kMostTellingUlps = 16;
  return metrics.max_ulp() <= kMostTellingUlps
             ? fmt::format("{}, max {:.3g} ULP", share, metrics.max_ulp())
             : fmt::format("{}, relative RMS error {:.2g}", share, metrics.diff2());
}

std::string accuracy_and_remarks(const pb::Accuracy& accuracy, std::string_view dtype) {
  std::vector<std::string> parts = remarks_on(accuracy);
  parts.insert(parts.begin(), accuracy_text(accuracy, dtype));
  return join(parts, "; ");
}

std::string timing_text(const pb::CaseResult& result) {
  const pb::Timing& timing = result.timing();
  std::string text =
      fmt::format("{} measured{}{}, spread {:.0f}%, {}", seconds_text(timing.median_seconds()),
                  timing.clock() == "device" ? " on the device" : "",
                  timing.cold_caches() ? " with cold caches" : "", 100 * timing.spread(),
                  rate_text(timing.bytes_per_second(), "B/s"));
  if (timing.operations_per_second() > 0) {
    text += ", " + rate_text(timing.operations_per_second(), "op/s");
  }
  if (const bool io = timing.io_efficiency() >= timing.compute_efficiency();
      timing.io_efficiency() + timing.compute_efficiency() > 0) {
    text += fmt::format(", {} {:.0f}%", io ? "IO" : "compute",
                        100 * (io ? timing.io_efficiency() : timing.compute_efficiency()));
  }
  if (result.against().sample_count() > 0) {
    text += fmt::format(", against {}", seconds_text(result.against().median_seconds()));
  }
  return text;
}

std::string pass_text(const pb::CaseResult& result) {
  std::vector<std::string> parts;
  for (const pb::OutputResult& output : result.outputs()) {
    parts.push_back(fmt::format("{}: {}", output.name(),
                                accuracy_and_remarks(output.accuracy(), output.dtype())));
  }
  if (parts.empty() && result.has_accuracy()) {
    parts.push_back(accuracy_and_remarks(result.accuracy(), result.dtype()));
  }
  if (const pb::Modelled& modelled = result.modelled(); modelled.cycles() > 0) {
    const bool io = modelled.bottleneck() == "io";
    parts.push_back(
        fmt::format("{} modelled cycles, {} {:.0f}%", modelled.cycles(), io ? "IO" : "compute",
                    100 * (io ? modelled.io_efficiency() : modelled.compute_efficiency())));
  }
  if (result.has_timing()) parts.push_back(timing_text(result));
  if (!result.message().empty()) {
    parts.push_back(first_line(result.message()));
  }
  parts.insert(parts.end(), result.notes().begin(), result.notes().end());
  return join(parts, "; ");
}

std::string failure_text(const pb::CaseResult& result, bool with_advice) {
  const std::string label = failure_label(result.severity(), result.output());
  std::string text = label.empty() ? "FAIL " + result.name()
                                   : fmt::format("FAIL {:<44}  {}", result.name(), label);
  text += indented(result.message());
  for (const pb::Finding& finding : result.diagnosis()) {
    text += indented(with_advice ? finding_text(finding)
                                 : cause_text(finding.summary(), finding.evidence()));
  }
  if (!result.diagnosis_note().empty()) text += indented("note: " + result.diagnosis_note());
  for (const std::string& note : result.notes()) text += indented("note: " + note);
  if (!result.replay().empty()) text += indented("replay: " + result.replay());
  return text;
}

}  // namespace

std::string status_word(pb::Status status) { return lowercase(pb::Status_Name(status)); }

std::string severity_word(pb::Severity severity) {
  return severity == pb::SEVERITY_UNSPECIFIED ? "" : lowercase(pb::Severity_Name(severity));
}

std::string verdict_word(const pb::OutputResult& output) {
  if (output.passed()) return "passed";
  return output.severity() == pb::SEVERITY_UNSPECIFIED ? "failed"
                                                       : severity_word(output.severity());
}

std::string failure_label(pb::Severity severity, const std::string& output) {
  std::vector<std::string> parts = {severity_word(severity)};
  if (!output.empty()) parts.push_back(fmt::format("in the output `{}`", output));
  std::erase(parts, "");
  return join(parts, ", ");
}

bool is_limited_by_rounding(const pb::Accuracy& accuracy, std::string_view dtype) {
  const pb::Metrics& metrics = accuracy.metrics();
  if (metrics.max_ulp() <= 0.5 && metrics.limit_used() > 1.5 * metrics.max_ulp()) return true;
  const auto* format = std::ranges::find(kNumberFormats, dtype, &NumberFormat::name);
  if (format == kNumberFormats.end() || format->kind != NumberKind::kFloat) return false;
  const double ulps = accuracy.worst().limit() / ulp_at(accuracy.worst().expected(), *format);
  return ulps >= 0.5 && ulps < 0.75;
}

bool is_judged_by_limits(const pb::Accuracy& accuracy) {
  return accuracy.thresholds().empty() || accuracy.thresholds(0).metric() == "limit_used";
}

std::string seconds_text(double seconds) {
  // The bounds lie where three digits would round up to 1e+03.
  if (seconds < 999.5e-9) return fmt::format("{:.3g} ns", seconds * 1e9);
  if (seconds < 999.5e-6) return fmt::format("{:.3g} us", seconds * 1e6);
  if (seconds < 999.5e-3) return fmt::format("{:.3g} ms", seconds * 1e3);
  return fmt::format("{:.4g} s", seconds);
}

std::string rate_text(double per_second, std::string_view unit) {
  for (const char* prefix : {"", "k", "M", "G", "T"}) {
    if (per_second < 999.5) return fmt::format("{:.3g} {}{}", per_second, prefix, unit);
    per_second /= 1000;
  }
  return fmt::format("{:.3g} P{}", per_second, unit);
}

std::vector<std::string> remarks_on(const pb::Accuracy& accuracy) {
  std::vector<std::string> remarks;
  if (accuracy.flushed() > 0) remarks.push_back(fmt::format("{} flushed", accuracy.flushed()));
  if (accuracy.unjudged() > 0) remarks.push_back(fmt::format("{} not judged", accuracy.unjudged()));
  if (accuracy.weak()) remarks.emplace_back("weak: zeros would pass too");
  if (accuracy.weak_to_copy()) remarks.emplace_back("weak: a copy of the input would pass too");
  return remarks;
}

std::string cause_text(const std::string& summary, const std::string& evidence) {
  return fmt::format("cause: {} ({})", summary, evidence);
}

std::string remedy_text(const std::string& contract_line) {
  return "if the device means it, a contract can say so: " + contract_line;
}

std::string finding_text(const pb::Finding& finding) {
  const std::string cause = cause_text(finding.summary(), finding.evidence());
  return finding.remedy().empty() ? cause : cause + "\n" + remedy_text(finding.remedy());
}

std::string result_text(const pb::CaseResult& result, bool with_advice) {
  switch (result.status()) {
    case pb::PASSED:
      return fmt::format("PASS {:<44}  {}", result.name(), pass_text(result));
    case pb::SKIPPED:
      return fmt::format("SKIP {:<44}  {}", result.name(), first_line(result.message()));
    case pb::FAILED:
      return failure_text(result, with_advice);
    default:
      return fmt::format("{}{}{}: {}", result.source(), result.source().empty() ? "" : ": ",
                         result.name(), result.message());
  }
}

}  // namespace optest
