#include "optest/audit/saved_calls.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "optest/base/memory.h"
#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/check/triage/case_writer.h"
#include "optest/io/overwrite.h"
#include "optest/suite/aten_case.h"

namespace optest {
namespace {

double to_three_digits(double value) { return parse_double(fmt::format("{:.3g}", value)); }

// Nothing for values that a pattern can't stand for.
std::optional<Pattern> pattern_like(const Tensor& tensor) {
  if (!is_float(tensor.dtype()) || tensor.size() == 0) return std::nullopt;
  std::array<double, 1024> block;
  double low = HUGE_VAL;
  double high = -HUGE_VAL;
  double sum = 0;
  double squares = 0;
  for (int64_t first = 0; first < tensor.size(); first += std::ssize(block)) {
    const std::span values(block.data(), std::min(std::ssize(block), tensor.size() - first));
    tensor.read(first, values);
    for (const double x : values) {
      low = std::min(low, x);
      high = std::max(high, x);
      sum += x;
      squares += x * x;
    }
  }
  if (!std::isfinite(squares)) return std::nullopt;
  if (low == high) return Pattern::constant(low);
  const auto count = static_cast<double>(tensor.size());
  const double mean = sum / count;
  const double deviation = std::sqrt(std::max(squares / count - mean * mean, 0.0));
  // A mask holds its type's lowest value, and anything drawn around that would overflow.
  if (std::abs(mean) + 8 * deviation > format_of(tensor.dtype()).max) return std::nullopt;
  if (low >= 0 || high <= 0) return Pattern::uniform(low, high);
  return Pattern::normal(to_three_digits(mean), to_three_digits(deviation));
}

int64_t stored_bytes(const Case& test) {
  int64_t bytes = 0;
  for (const CaseInput& input : test.inputs) {
    if (input.stored.present()) bytes += input.stored.tensor.storage()->size();
  }
  return bytes;
}

}  // namespace

SavedCalls::SavedCalls(const Path& folder)
    : file_(folder / "calls.textproto"), bytes_left_(usable_memory_bytes() / 8) {
  require_writable(file_);
  require_absent_or("the calls of an audit", file_, [](std::string_view text) {
    return text.find("calls: ") != std::string_view::npos;
  });
}

std::string SavedCalls::add(const RecordedCall& call, pb::Severity severity) {
  const auto known = entries_.find(call.signature);
  if (!call.place.op().starts_with(kAtenPrefix) || call.limits ||
      (known != entries_.end() && known->second.severity >= severity)) {
    return "";
  }
  Case test = call.test;
  test.label = fmt::format("call{}", call.place.position());
  if (!call.place.module().empty()) test.label = call.place.module() + "/" + test.label;
  test.tags = {call.place.backward() ? "backward" : "forward"};
  const bool failed = severity != pb::SEVERITY_UNSPECIFIED;
  const bool keeps_data = failed && stored_bytes(test) <= bytes_left_;
  if (keeps_data) test.tags.emplace_back("failed");
  for (CaseInput& input : test.inputs) {
    if (!keeps_data) input.pattern = pattern_like(input.stored.tensor);
    if (input.pattern) input.stored = {};
  }
  ran_out_ |= keeps_data != failed || stored_bytes(test) > bytes_left_;
  if (stored_bytes(test) > bytes_left_) return "";
  bytes_left_ -= stored_bytes(test);
  if (known != entries_.end()) {
    if (known->second.has_replay) {
      superseded_.push_back(std::move(known->second.test));
    } else {
      bytes_left_ += stored_bytes(known->second.test);
    }
  }
  entries_[call.signature] = {std::move(test), severity, keeps_data};
  if (!keeps_data) return "";
  return fmt::format("run-op-test {} --filter '*/call{}' --backend {}", shell_quote(file_.string()),
                     call.place.position(), shell_quote("torch:" + call.device));
}

std::string SavedCalls::write(const std::map<int64_t, uint64_t>& calls) {
  if (entries_.empty()) return "no call was saved, as a case file holds only ATen operators";
  std::vector<Case> cases;
  for (auto& [signature, entry] : entries_) {
    entry.test.calls = calls.at(signature);
    cases.push_back(std::move(entry.test));
  }
  cases.insert(cases.end(), superseded_.begin(), superseded_.end());
  write_cases(file_, cases);
  return fmt::format("saved {} distinct calls as {}{}", entries_.size(), file_.string(),
                     ran_out_ ? "; for lack of memory, some are missing or lack their data" : "");
}

}  // namespace optest
