#include "optest/report/result_text.h"

#include <fmt/core.h>

#include <vector>

#include "optest/base/text.h"

namespace optest {
namespace {

std::string accuracy_text(const pb::Accuracy& accuracy) {
  const pb::Metrics& metrics = accuracy.metrics();
  if (accuracy.judged() == 0) return "no elements";
  if (metrics.diff3_2() == 0) return "exact";
  // Beside a root, a right result can be any number of ULP off, so the share comes first.
  if (is_judged_by_limits(accuracy)) {
    return fmt::format("{:.0f}% of limit, max {:.3g} ULP", 100 * metrics.limit_used(),
                       metrics.max_ulp());
  }
  return fmt::format("DIFF1 {:.2g}, DIFF2 {:.2g}", metrics.diff1(), metrics.diff2());
}

std::string timing_text(const pb::CaseResult& result) {
  const pb::Timing& timing = result.timing();
  std::string text =
      fmt::format("{} measured{}, spread {:.0f}%, {}", seconds_text(timing.median_seconds()),
                  timing.clock() == "device" ? " on the device" : "", 100 * timing.spread(),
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
  const pb::Accuracy& accuracy = result.accuracy();
  if (result.has_accuracy()) parts.push_back(accuracy_text(accuracy));
  for (std::string& remark : remarks_on(accuracy)) parts.push_back(std::move(remark));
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
  return join(parts, "; ");
}

std::string diagnosis_text(const pb::CaseResult& result) {
  std::string text;
  for (const pb::Finding& finding : result.diagnosis()) text += indented(finding_text(finding));
  return text;
}

}  // namespace

std::string status_word(pb::Status status) { return lowercase(pb::Status_Name(status)); }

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

std::string finding_text(const pb::Finding& finding) {
  return fmt::format("cause: {} ({}){}", finding.summary(), finding.evidence(),
                     finding.remedy().empty()
                         ? ""
                         : "\nif the device means it, a contract can say so: " + finding.remedy());
}

std::string result_text(const pb::CaseResult& result) {
  switch (result.status()) {
    case pb::PASSED:
      return fmt::format("PASS {:<44}  {}", result.name(), pass_text(result));
    case pb::SKIPPED:
      return fmt::format("SKIP {:<44}  {}", result.name(), first_line(result.message()));
    case pb::FAILED:
      return "FAIL " + result.name() + indented(result.message()) + diagnosis_text(result) +
             (result.replay().empty() ? "" : indented("replay: " + result.replay()));
    default:
      return fmt::format("{}{}{}: {}", result.source(), result.source().empty() ? "" : ": ",
                         result.name(), result.message());
  }
}

}  // namespace optest
