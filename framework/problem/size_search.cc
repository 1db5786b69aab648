#include "optest/problem/size_search.h"

#include <algorithm>

#include "optest/base/integers.h"
#include "optest/base/text.h"

namespace optest {

int64_t size_at(const NamedTexts& point, const std::string& name) {
  return parse_int(point.at(name));
}

NamedTexts with_size(NamedTexts point, const std::string& name, int64_t value) {
  point[name] = std::to_string(value);
  return point;
}

NamedTexts SizeSearch::usual() const {
  NamedTexts point;
  for (const SizeSpec& size : worker_.sizes(dtype_)) point[size.name] = size.usual;
  return point;
}

std::vector<std::string> SizeSearch::free_sizes() const {
  std::vector<std::string> names;
  for (const SizeSpec& size : worker_.sizes(dtype_)) {
    if (size.is_free()) names.push_back(size.name);
  }
  return names;
}

int64_t SizeSearch::snapped(const std::string& name, int64_t value) const {
  const auto step = steps_.find(name);
  if (step == steps_.end()) return value;
  return step->second == 0 ? size_at(usual(), name) : round_up(value, step->second);
}

bool SizeSearch::is_rejected(const NamedTexts& point, double budget) const {
  return survey(point, budget).status == CallSurvey::Status::kRejected;
}

// Sizes are mostly tied by being equal, by one dividing another, or by one being the larger.
std::optional<NamedTexts> SizeSearch::mended(const NamedTexts& point,
                                             const std::set<std::string>& keep,
                                             double budget) const {
  constexpr int kMostTrials = 12;
  if (!is_rejected(point, budget)) return point;
  const NamedTexts base = usual();
  const std::vector<std::string> names = free_sizes();
  std::vector<NamedTexts> candidates;
  for (int way = 0; way < 4; ++way) {
    for (const std::string& leader : names) {
      if (!keep.contains(leader)) continue;
      const int64_t value = size_at(point, leader);
      const int64_t was = std::max<int64_t>(size_at(base, leader), 1);
      for (const std::string& other : names) {
        const int64_t own = size_at(base, other);
        const bool related = own > 0 && (own % was == 0 || was % own == 0);
        if (keep.contains(other) || (way == 0 && (!related || value * own % was != 0))) continue;
        const Dims ways = {value * own / was, 1, value, value + std::abs(own - was)};
        candidates.push_back(with_size(point, other, ways[way]));
      }
    }
  }
  std::erase(candidates, point);
  if (candidates.size() > kMostTrials) candidates.resize(kMostTrials);
  for (const NamedTexts& candidate : candidates) {
    if (!is_rejected(candidate, budget)) return candidate;
  }
  return std::nullopt;
}

std::optional<NamedTexts> SizeSearch::smaller(const NamedTexts& point, const std::string& name,
                                              const std::set<std::string>& keep,
                                              double budget) const {
  const int64_t value = size_at(point, name);
  // A ragged size stays ragged, and a round one round.
  const int64_t half = value % 2 == 0 || value < 4 ? ceil_div(value, 2) : value / 2 | 1;
  for (const int64_t next : {snapped(name, half), round_up(half, 8), size_at(usual(), name)}) {
    if (next >= value || next < 1) continue;
    NamedTexts candidate = with_size(point, name, next);
    if (!is_rejected(candidate, budget)) return candidate;
    // Sizes that are equal may have to be.
    NamedTexts together = candidate;
    for (const std::string& other : free_sizes()) {
      if (!keep.contains(other) && size_at(point, other) == value) together[other] = together[name];
    }
    if (!is_rejected(together, budget)) return together;
  }
  return std::nullopt;
}

std::optional<NamedTexts> SizeSearch::fit(NamedTexts point, const std::set<std::string>& keep,
                                          double budget) const {
  const NamedTexts base = usual();
  std::vector<std::string> shrinkable = free_sizes();
  std::erase_if(shrinkable, [&](const std::string& name) { return keep.contains(name); });
  std::optional<NamedTexts> next = mended(point, keep, budget);
  while (next) {
    point = *next;
    if (survey(point, budget).accepted()) return point;
    // First whatever is furthest above its usual value, and then whatever is largest.
    const auto urgency = [&](const std::string& name) {
      const auto value = static_cast<double>(size_at(point, name));
      const double ratio = value / static_cast<double>(std::max<int64_t>(size_at(base, name), 1));
      return std::pair(value > 3 && ratio > 1.5 ? ratio : 0, value);
    };
    for (next.reset(); !next && !shrinkable.empty();) {
      const auto name = std::ranges::max_element(shrinkable, {}, urgency);
      next = smaller(point, *name, keep, budget);
      if (!next) shrinkable.erase(name);
    }
  }
  return std::nullopt;
}

NamedTexts SizeSearch::least(NamedTexts point, double budget) const {
  for (const std::string& name : free_sizes()) {
    for (const int64_t value : {1, 2, 4, 8}) {
      if (value >= size_at(point, name)) break;
      if (survey(with_size(point, name, value), budget).accepted()) {
        point = with_size(point, name, value);
      }
    }
  }
  return point;
}

}  // namespace optest
