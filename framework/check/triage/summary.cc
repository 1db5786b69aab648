#include "optest/check/triage/summary.h"

#include <algorithm>
#include <map>
#include <set>

#include "optest/base/text.h"
#include "optest/report/result_text.h"

namespace optest {
namespace {

std::string cases_text(size_t count) {
  return fmt::format("{} case{}", count, count == 1 ? "" : "s");
}

struct Row {
  std::string name;
  size_t passed = 0;
  size_t weak = 0;
  size_t flushed = 0;
  double limit_used = 0;
  bool failed = false;
};

}  // namespace

std::vector<std::string> pass_lines(const pb::Report& report) {
  std::vector<Row> rows;
  for (const pb::CaseResult& result : report.cases()) {
    if (result.status() == pb::SKIPPED) continue;
    const std::string name = result.op() + "/" + result.dtype();
    if (rows.empty() || rows.back().name != name) rows.push_back({name});
    Row& row = rows.back();
    const pb::Accuracy& accuracy = result.accuracy();
    row.failed |= result.status() != pb::PASSED;
    ++row.passed;
    row.weak += accuracy.weak() || accuracy.weak_to_copy() ? 1 : 0;
    row.flushed += accuracy.flushed() > 0 ? 1 : 0;
    row.limit_used = std::max(row.limit_used, accuracy.metrics().limit_used());
  }
  std::vector<std::string> lines;
  for (const Row& row : rows) {
    if (row.failed) continue;
    std::string line = fmt::format(
        "PASS {:<28} {}; {}", row.name, cases_text(row.passed),
        row.limit_used == 0 ? "exact"
                            : fmt::format("at most {:.0f}% of the limit", 100 * row.limit_used));
    if (row.flushed > 0) line += fmt::format("; subnormals flushed in {}", row.flushed);
    if (row.weak > 0) line += fmt::format("; {} weak", row.weak);
    lines.push_back(line);
  }
  return lines;
}

std::vector<std::string> skip_lines(const pb::Report& report) {
  std::set<std::string> judged;
  std::map<std::pair<std::string, std::string>, size_t> skips;
  struct Listed {
    size_t passing = 0;
    size_t failing = 0;
  };
  std::map<std::string, Listed> listed;  // as known failures, by their reasons
  for (const pb::CaseResult& result : report.cases()) {
    if (result.status() == pb::SKIPPED) ++skips[{result.op(), first_line(result.message())}];
    if (result.status() != pb::SKIPPED || result.has_accuracy()) judged.insert(result.op());
    if (result.known_failure().empty()) continue;
    Listed& entry = listed[result.known_failure()];
    ++(result.status() == pb::PASSED ? entry.passing : entry.failing);
  }
  std::vector<std::string> lines;
  std::set<std::string> lacking;
  std::map<std::string, std::pair<size_t, std::vector<std::string>>> by_reason;
  for (const auto& [key, count] : skips) {
    const auto& [op, reason] = key;
    if (!judged.contains(op) && !judged.empty()) {
      lacking.insert(op);
    } else {
      by_reason[reason].first += count;
      by_reason[reason].second.push_back(op);
    }
  }
  lines.reserve(by_reason.size());
  for (const auto& [reason, where] : by_reason) {
    lines.push_back(fmt::format("SKIP {} of {}: {}", cases_text(where.first),
                                join(where.second, ", "), reason));
  }
  if (!lacking.empty()) {
    lines.push_back("SKIP every case of " + join({lacking.begin(), lacking.end()}, ", "));
  }
  // A known failure's glob may cover cases that pass, and is stale only once none of them fails.
  for (const auto& [reason, entry] : listed) {
    if (entry.failing > 0) continue;
    lines.push_back(fmt::format("NOTE {}: listed as a known failure, but passes ({})",
                                cases_text(entry.passing), reason));
  }
  return lines;
}

}  // namespace optest
