#include "optest/report/gate/case_groups.h"

#include <algorithm>
#include <array>

#include "optest/base/error.h"
#include "optest/base/text.h"

namespace optest {
namespace {

constexpr int kMostReviewableCases = 2000;
constexpr size_t kLeastGroup = 10;

struct Quantile {
  const char* name;
  double share;
};
constexpr std::array<Quantile, 3> kQuantiles = {
    {{"the median case", 0.5}, {"the 90th percentile", 0.9}, {"the worst case", 1}}};

std::string hash_of(std::string_view text) {
  // FNV's high bits hardly depend on the last characters, in which many names differ.
  const uint64_t hash = stable_hash(text);
  return fmt::format("{:08x}", static_cast<uint32_t>(hash ^ (hash >> 32)));
}

std::string names_digest(const CaseList& cases) {
  std::vector<std::string> names;
  names.reserve(cases.size());
  for (const pb::CaseResult* result : cases) names.push_back(result->name());
  std::ranges::sort(names);
  return hash_of(join(names, "\n"));
}

// Each figure is ranked by itself. Empty if there are no passes.
std::vector<pb::Metrics> quantiles_of(const CaseList& passes) {
  if (passes.empty()) return {};
  const auto quantile = [&](double (pb::Metrics::*figure)() const, double share) {
    std::vector<double> values;
    values.reserve(passes.size());
    for (const pb::CaseResult* result : passes) {
      values.push_back((result->accuracy().metrics().*figure)());
    }
    const auto rank = static_cast<int64_t>(share * static_cast<double>(values.size() - 1));
    std::ranges::nth_element(values, values.begin() + rank);
    return values[rank];
  };
  std::vector<pb::Metrics> all;
  for (const auto& [name, share] : kQuantiles) {
    pb::Metrics& metrics = all.emplace_back();
    metrics.set_limit_used(quantile(&pb::Metrics::limit_used, share));
    metrics.set_max_ulp(quantile(&pb::Metrics::max_ulp, share));
    metrics.set_mean_ulp(quantile(&pb::Metrics::mean_ulp, share));
  }
  return all;
}

}  // namespace

double to_three_digits(double value) { return parse_double(fmt::format("{:.3g}", value)); }

uint32_t case_count(const pb::CaseGroup& group) {
  uint32_t count = group.passed();
  for (const pb::CaseGroup::Subset& subset : group.others()) count += subset.count();
  return count;
}

std::string group_name(const pb::CaseResult& result) {
  const std::string& name = result.name();
  return name.substr(0, name.find('/', name.find('/') + 1));
}

std::map<std::string, CaseList> groups_to_summarise(const pb::Report& report) {
  std::map<std::string, CaseList> groups;
  if (report.cases_size() <= kMostReviewableCases) return groups;
  for (const pb::CaseResult& result : report.cases()) {
    // A group has no room for times, nor for one output that fails beside another that passes.
    const bool needs_own_line = result.has_timing() || result.has_modelled() ||
                                (result.status() == pb::FAILED && !result.outputs().empty());
    if (!needs_own_line) groups[group_name(result)].push_back(&result);
  }
  std::erase_if(groups, [](const auto& group) { return group.second.size() < kLeastGroup; });
  return groups;
}

pb::CaseGroup summarise_group(const std::string& name, const CaseList& cases) {
  CaseList passes;
  std::map<std::pair<pb::Status, pb::Severity>, std::vector<std::string>> others;
  for (const pb::CaseResult* result : cases) {
    if (result->status() == pb::PASSED) {
      passes.push_back(result);
    } else {
      others[{result->status(), result->severity()}].push_back(result->name());
    }
  }
  pb::CaseGroup group;
  group.set_name(name);
  group.set_passed(passes.size());
  group.set_names_digest(names_digest(cases));
  const std::vector<pb::Metrics> quantiles = quantiles_of(passes);
  if (!quantiles.empty() && quantiles.back().max_ulp() > 0) {
    for (const pb::Metrics& metrics : quantiles) {
      group.add_limit_used(static_cast<float>(to_three_digits(metrics.limit_used())));
      group.add_max_ulp(static_cast<float>(to_three_digits(metrics.max_ulp())));
      group.add_mean_ulp(static_cast<float>(to_three_digits(metrics.mean_ulp())));
    }
  }
  for (auto& [kind, names] : others) {
    pb::CaseGroup::Subset& subset = *group.add_others();
    subset.set_status(kind.first);
    subset.set_severity(kind.second);
    subset.set_count(names.size());
    subset.set_example(names.front());
    if (names.size() == cases.size() && kind.first == pb::SKIPPED) continue;
    std::ranges::transform(names, names.begin(), hash_of);
    std::ranges::sort(names);
    subset.set_hashes(join(names, " "));
  }
  return group;
}

GroupComparison::GroupComparison(const pb::CaseGroup& before, const CaseList& now)
    : before_(before), now_(now), same_cases_(before.names_digest() == names_digest(now)) {
  for (const pb::CaseGroup::Subset& subset : before.others()) {
    for (const std::string& hash : split(subset.hashes(), ' ')) by_hash_[hash] = &subset;
  }
}

const pb::CaseGroup::Subset* GroupComparison::subset_of(const pb::CaseResult& now) const {
  if (same_cases_ && before_.passed() == 0 && before_.others_size() == 1) return &before_.others(0);
  const auto found = by_hash_.find(hash_of(now.name()));
  return found != by_hash_.end() ? found->second : nullptr;
}

std::optional<pb::CaseResult> GroupComparison::earlier_result(const pb::CaseResult& now) const {
  const pb::CaseGroup::Subset* subset = subset_of(now);
  if (subset == nullptr && !same_cases_) return std::nullopt;
  pb::CaseResult earlier;
  earlier.set_status(subset != nullptr ? subset->status() : pb::PASSED);
  if (subset != nullptr) earlier.set_severity(subset->severity());
  return earlier;
}

std::optional<GateChange> GroupComparison::count_change() const {
  if (same_cases_) return std::nullopt;
  const auto passed = std::ranges::count(now_, pb::PASSED, &pb::CaseResult::status);
  // As many cases under other names also means that one is gone.
  const bool fewer = now_.size() <= case_count(before_) || std::cmp_less(passed, before_.passed());
  return GateChange{fewer ? GateChange::Kind::kRegression : GateChange::Kind::kNewCase,
                    GateChange::Subject::kStatus,
                    fmt::format("other cases than before: {} -> {}, of which {} -> {} pass",
                                case_count(before_), now_.size(), before_.passed(), passed)};
}

std::vector<GroupComparison::AccuracyPair> GroupComparison::accuracy() const {
  CaseList passes = now_;
  std::erase_if(passes, [&](const pb::CaseResult* result) {
    return result->status() != pb::PASSED || subset_of(*result) != nullptr;
  });
  const std::vector<pb::Metrics> quantiles = quantiles_of(passes);
  // An exact group's line has no figures.
  const auto figure = [](const auto& list, int i) { return i < list.size() ? list[i] : 0.0F; };
  std::vector<AccuracyPair> pairs;
  for (int i = static_cast<int>(quantiles.size()) - 1; i >= 0 && before_.passed() > 0; --i) {
    pb::Metrics before;
    before.set_limit_used(figure(before_.limit_used(), i));
    before.set_max_ulp(figure(before_.max_ulp(), i));
    before.set_mean_ulp(figure(before_.mean_ulp(), i));
    pairs.push_back({kQuantiles[i].name, before, quantiles[i]});
  }
  return pairs;
}

}  // namespace optest
