#include "optest/report/coverage.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "optest/base/text.h"
#include "optest/tensor/dtype.h"

namespace optest {
namespace {

bool is_shard(const pb::Report& report) { return report.run().shard().count() > 1; }

}  // namespace

bool has_judged_element(const pb::CaseResult& result) {
  if (result.status() != pb::PASSED && result.status() != pb::FAILED) return false;
  // A line of a text baseline keeps neither its operator nor its counts.
  if (result.op().empty()) return true;
  return result.accuracy().judged() > 0 ||
         std::ranges::any_of(result.outputs(), [](const pb::OutputResult& output) {
           return output.accuracy().judged() > 0;
         });
}

std::string dtype_of(const pb::CaseResult& result) {
  if (!result.dtype().empty() || result.status() != pb::SKIPPED) return result.dtype();
  const std::vector<std::string> parts = split(result.name(), '/');
  if (parts.size() < 2 || result.name().find("/refuses=") != std::string::npos) return "";
  const std::string first = parts[1].substr(0, parts[1].find(','));
  return std::ranges::count(kNumberFormats, first, &NumberFormat::name) > 0 ? first : "";
}

std::vector<std::string> min_cases_errors(const pb::Report& report) {
  const uint32_t least = report.run().plan().min_cases();
  if (least == 0 || is_shard(report)) return {};
  std::map<std::string, std::map<std::string, uint32_t>> judged;  // by operator, then by type
  for (const pb::CaseResult& result : report.cases()) {
    if (result.op().empty()) continue;
    judged[result.op()][dtype_of(result)] += has_judged_element(result) ? 1 : 0;
  }
  for (const pb::Dropped& dropped : report.run().plan().dropped()) {
    judged[dropped.op()].try_emplace(dropped.dtype(), 0);
  }
  std::vector<std::string> errors;
  for (const auto& [op, types] : judged) {
    for (const auto& [dtype, count] : types) {
      // An illegal call has no type. It counts only for an operator that has nothing else.
      if (count >= least || (dtype.empty() && types.size() > 1)) continue;
      errors.push_back(fmt::format("--min-cases {}: {}{}{} had {} with an element judged", least,
                                   op, dtype.empty() ? "" : "/", dtype, count));
    }
  }
  return errors;
}

std::vector<std::string> coverage_errors(const pb::Report& report) {
  std::vector<std::string> errors = min_cases_errors(report);
  if (!is_shard(report) && std::ranges::none_of(report.cases(), has_judged_element) &&
      std::ranges::count(report.cases(), pb::PASSED, &pb::CaseResult::status) > 0) {
    errors.emplace_back("no element was judged: the only passes are refusals or empty tensors");
  }
  return errors;
}

}  // namespace optest
