#pragma once

#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "optest/report/gate/change.h"
#include "report.pb.h"

// Internal: a large text baseline has one line for all the cases of an operator and type, so that
// it can be reviewed. docs/gate.md says what the gate can tell from such a line.

namespace optest {

using CaseList = std::vector<const pb::CaseResult*>;

// OP/DTYPE, with which a case's name starts.
std::string group_name(const pb::CaseResult& result);

// The groups of a report that a text baseline sums up. None, if the report is small.
std::map<std::string, CaseList> groups_to_summarise(const pb::Report& report);

pb::CaseGroup summarise_group(const std::string& name, const CaseList& cases);

// A baseline's group, against the cases that a report has for it.
class GroupComparison {
 public:
  GroupComparison(const pb::CaseGroup& before, const CaseList& now);

  // The status and severity that the case had. Nothing if it may be new.
  std::optional<pb::CaseResult> earlier_result(const pb::CaseResult& now) const;
  // What shows only in the group's totals: cases that are gone, new, or no longer pass.
  std::optional<GateChange> count_change() const;

  struct AccuracyPair {
    const char* quantile;
    pb::Metrics before;
    pb::Metrics now;
  };
  // From the worst case down, over the cases that pass and passed before.
  std::vector<AccuracyPair> accuracy() const;

 private:
  const pb::CaseGroup::Subset* subset_of(const pb::CaseResult& now) const;

  const pb::CaseGroup& before_;
  const CaseList& now_;
  bool same_cases_;
  std::unordered_map<std::string, const pb::CaseGroup::Subset*> by_hash_;
};

uint32_t case_count(const pb::CaseGroup& group);

// To three digits, as a text baseline keeps every figure.
double to_three_digits(double value);

}  // namespace optest
