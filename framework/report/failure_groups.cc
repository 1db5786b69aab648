#include "optest/report/failure_groups.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "optest/report/render/facts.h"

namespace optest {
namespace {

std::string first_cause(const pb::CaseResult& result) {
  return result.diagnosis().empty() ? "" : result.diagnosis(0).cause();
}

void summarise(const pb::Report& report, FailureGroup& group) {
  const std::string cause = first_cause(report.cases(group.example));
  for (const int position : group.cases) {
    const pb::CaseResult& result = report.cases(position);
    if (std::ranges::count(group.dtypes, result.dtype()) == 0) {
      group.dtypes.push_back(result.dtype());
    }
    if (std::ranges::count(result.diagnosis(), cause, &pb::Finding::cause) > 0) ++group.with_cause;
  }
  std::erase(group.dtypes, "");
}

}  // namespace

std::vector<FailureGroup> group_failures(const pb::Report& report) {
  using Key = std::tuple<std::string, std::string, pb::Severity, std::string, pb::Failure>;
  std::map<Key, size_t> known;
  std::vector<FailureGroup> groups;
  for (int position = 0; position < report.cases_size(); ++position) {
    const pb::CaseResult& result = report.cases(position);
    if (result.status() != pb::FAILED) continue;
    const bool triaged = !result.example().empty();
    const Key key = {operator_of(result), result.output(), result.severity(),
                     triaged ? result.example() : first_cause(result),
                     triaged ? pb::FAILURE_UNSPECIFIED : result.failure()};
    const auto [entry, is_new] = known.try_emplace(key, groups.size());
    if (is_new) groups.emplace_back();
    FailureGroup& group = groups[entry->second];
    if (is_new || result.name() == result.example()) group.example = position;
    group.cases.push_back(position);
  }
  for (FailureGroup& group : groups) summarise(report, group);
  std::ranges::stable_sort(groups, std::greater<>(), [&](const FailureGroup& group) {
    return std::pair(report.cases(group.example).severity(), group.cases.size());
  });
  return groups;
}

}  // namespace optest
