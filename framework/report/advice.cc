#include "optest/report/advice.h"

#include <fmt/format.h>

#include <map>
#include <set>

#include "optest/base/text.h"
#include "optest/report/result_text.h"

namespace optest {
namespace {

using Kernel = std::pair<std::string, std::string>;  // an operator and a type

Kernel kernel_of(const pb::CaseResult& result) { return {result.op(), result.dtype()}; }

}  // namespace

void withhold_advice_from_wrong_kernels(pb::Report& report) {
  std::set<Kernel> wrong;
  for (const pb::CaseResult& result : report.cases()) {
    if (result.status() == pb::FAILED && result.severity() == pb::WRONG) {
      wrong.insert(kernel_of(result));
    }
  }
  for (pb::CaseResult& result : *report.mutable_cases()) {
    if (!wrong.contains(kernel_of(result))) continue;
    for (pb::Finding& finding : *result.mutable_diagnosis()) finding.clear_remedy();
  }
}

std::vector<std::string> advice_paragraphs(const pb::Report& report) {
  struct Tally {
    size_t failed = 0;
    std::map<std::string, size_t> mended;  // by each remedy
  };
  std::map<Kernel, Tally> tallies;
  for (const pb::CaseResult& result : report.cases()) {
    if (result.status() != pb::FAILED || !result.example().empty()) continue;
    Tally& tally = tallies[kernel_of(result)];
    ++tally.failed;
    for (const pb::Finding& finding : result.diagnosis()) {
      if (!finding.remedy().empty()) ++tally.mended[finding.remedy()];
    }
  }
  std::vector<std::string> paragraphs;
  for (const auto& [kernel, tally] : tallies) {
    for (const auto& [remedy, mended] : tally.mended) {
      paragraphs.push_back(remedy_text(remedy) +
                           indented(mends_text(mended, tally.failed, kernel.second)));
    }
  }
  return paragraphs;
}

std::string mends_text(size_t mended, size_t failed, const std::string& dtype) {
  return fmt::format("that mends {}{} of {} case{} in {}", mended < failed ? "at least " : "",
                     mended, failed, failed == 1 ? "" : "s", dtype);
}

}  // namespace optest
