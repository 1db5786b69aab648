#include "optest/check/coverage_lines.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "optest/base/plural.h"
#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/report/coverage.h"
#include "optest/report/result_text.h"

namespace optest {
namespace {

// With this few, the line says so: the generator usually gives dozens.
constexpr size_t kFewShapes = 4;

// The results of one operator and type.
struct Row {
  void add(const pb::CaseResult& result) {
    failed |= result.status() == pb::FAILED || result.status() == pb::INVALID;
    skipped += result.status() == pb::SKIPPED ? 1 : 0;
    if (result.status() != pb::PASSED) return;
    if (!has_judged_element(result)) {
      ++empty;
      return;
    }
    ++judged;
    // A name is OP/DTYPE/SHAPES/..., and an operator without inputs has its shape further on.
    const std::vector<std::string> parts = split(result.name(), '/');
    const auto shape = std::ranges::find_if(
        parts, [](const std::string& part) { return part.starts_with("shape="); });
    if (parts.size() > 2) shapes.insert(parts[2] + (shape != parts.end() ? *shape : ""));
    const pb::Accuracy& accuracy = result.accuracy();
    weak += accuracy.weak() || accuracy.weak_to_copy() ? 1 : 0;
    flushed += accuracy.flushed() > 0 ? 1 : 0;
    exact &= accuracy.metrics().limit_used() == 0;
    if (is_limited_by_rounding(accuracy, result.dtype())) return;
    limit_used = std::max(limit_used, accuracy.metrics().limit_used());
  }

  std::string accuracy() const {
    if (exact) return "exact";
    return limit_used == 0 ? "within rounding"
                           : fmt::format("at most {:.0f}% of the limit", 100 * limit_used);
  }

  std::string name;
  size_t judged = 0;
  size_t empty = 0;  // passed with no element to judge
  size_t skipped = 0;
  size_t dropped = 0;
  size_t weak = 0;
  size_t flushed = 0;
  std::set<std::string> shapes;
  double limit_used = 0;  // by the cases in which the final rounding is not all of the limit
  bool exact = true;
  bool failed = false;
};

// In the order of the cases.
std::vector<Row> rows_of(const pb::Report& report) {
  std::vector<Row> rows;
  std::map<std::string, size_t> positions;
  const auto row = [&](const std::string& name) -> Row& {
    const auto [entry, is_new] = positions.try_emplace(name, rows.size());
    if (is_new) rows.push_back({name});
    return rows[entry->second];
  };
  for (const pb::CaseResult& result : report.cases()) {
    row(result.op() + "/" + dtype_of(result)).add(result);
  }
  for (const pb::Dropped& dropped : report.run().plan().dropped()) {
    row(dropped.op() + "/" + dropped.dtype()).dropped += dropped.cases();
  }
  return rows;
}

// Counts cases, and the operators that they are of, for each reason.
class Reasons {
 public:
  void add(const std::string& reason, const std::string& op, size_t cases) {
    entries_[reason].cases += cases;
    entries_[reason].ops.insert(op);
  }

  // As "WORD 5 cases of exp, log: REASON". With `whole`, as "WORD every case of ...".
  void print(const char* word, bool whole, std::vector<std::string>& lines) const {
    for (const auto& [reason, entry] : entries_) {
      lines.push_back(fmt::format("{} {} of {}: {}", word,
                                  whole ? "every case" : counted(entry.cases, "case"),
                                  join({entry.ops.begin(), entry.ops.end()}, ", "), reason));
    }
  }

 private:
  struct Entry {
    size_t cases = 0;
    std::set<std::string> ops;
  };
  std::map<std::string, Entry> entries_;
};

void add_skips(const pb::Report& report, std::vector<std::string>& lines) {
  std::set<std::string> ran;
  std::map<std::string, std::map<std::string, size_t>> skips;  // by operator, then by reason
  for (const pb::CaseResult& result : report.cases()) {
    if (result.status() == pb::SKIPPED) ++skips[result.op()][first_line(result.message())];
    if (result.status() != pb::SKIPPED || result.has_accuracy()) ran.insert(result.op());
  }
  Reasons some;
  Reasons all;
  for (const auto& [op, counts] : skips) {
    if (ran.contains(op) || ran.empty()) {
      for (const auto& [reason, count] : counts) some.add(reason, op, count);
    } else {
      // A library lacks many operators, so each gets only its commonest reason.
      const auto commonest =
          std::ranges::max_element(counts, {}, [](const auto& entry) { return entry.second; });
      all.add(commonest->first, op, 0);
    }
  }
  some.print("SKIP", false, lines);
  all.print("SKIP", true, lines);
}

// A known failure's glob may cover cases that pass, and is stale only once none of them fails.
void add_stale_known_failures(const pb::Report& report, std::vector<std::string>& lines) {
  struct Listed {
    size_t passing = 0;
    size_t failing = 0;
  };
  std::map<std::string, Listed> by_reason;
  for (const pb::CaseResult& result : report.cases()) {
    if (result.known_failure().empty()) continue;
    Listed& entry = by_reason[result.known_failure()];
    ++(result.status() == pb::PASSED ? entry.passing : entry.failing);
  }
  for (const auto& [reason, entry] : by_reason) {
    if (entry.failing > 0) continue;
    lines.push_back(fmt::format("NOTE {}: listed as a known failure, but passes ({})",
                                counted(entry.passing, "case"), reason));
  }
}

}  // namespace

std::vector<std::string> pass_lines(const pb::Report& report) {
  std::vector<std::string> lines;
  for (const Row& row : rows_of(report)) {
    if (row.failed || row.judged == 0) continue;
    std::string line =
        fmt::format("PASS {:<28} {}; {}", row.name, counted(row.judged, "case"), row.accuracy());
    if (const size_t count = row.shapes.size(); count <= kFewShapes) {
      line += fmt::format("; only {} shape{}", count, count == 1 ? "" : "s");
    }
    if (row.flushed > 0) line += fmt::format("; subnormals flushed in {}", row.flushed);
    if (row.weak > 0) line += fmt::format("; {} weak", row.weak);
    if (row.skipped > 0) line += fmt::format("; {} skipped", row.skipped);
    if (row.dropped > 0) line += fmt::format("; {} dropped", row.dropped);
    lines.push_back(printable(line));
  }
  return lines;
}

std::vector<std::string> skip_lines(const pb::Report& report) {
  std::vector<std::string> lines;
  std::vector<std::string> only_empty;
  for (const Row& row : rows_of(report)) {
    if (!row.failed && row.judged == 0 && row.empty > 0) only_empty.push_back(row.name);
  }
  if (!only_empty.empty()) {
    lines.push_back(fmt::format("SKIP {}: no element was judged, as only empty tensors were taken",
                                join(only_empty, ", ")));
  }
  add_skips(report, lines);
  Reasons drops;
  for (const pb::Dropped& dropped : report.run().plan().dropped()) {
    drops.add(dropped.reason(), dropped.op(), dropped.cases());
  }
  drops.print("DROP", false, lines);
  add_stale_known_failures(report, lines);
  std::ranges::transform(lines, lines.begin(), printable);
  return lines;
}

std::vector<std::string> note_lines(const pb::Report& report) {
  Reasons notes;
  for (const pb::CaseResult& result : report.cases()) {
    for (const std::string& note : result.notes()) notes.add(note, result.op(), 1);
  }
  std::vector<std::string> lines;
  notes.print("NOTE", false, lines);
  std::ranges::transform(lines, lines.begin(), printable);
  return lines;
}

}  // namespace optest
