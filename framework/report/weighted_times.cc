#include "optest/report/weighted_times.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "optest/base/plural.h"
#include "optest/base/text.h"
#include "optest/report/render/facts.h"
#include "optest/report/result_text.h"

namespace optest {
namespace {

// The keys are those that suite/case_name.cc writes.
std::string without_tiling(const std::string& name) {
  std::string rest;
  for (const auto& part : split(name, '/')) {
    const auto is_key = [&](std::string_view key) { return part.starts_with(key); };
    if (std::ranges::none_of(std::array{"view=", "tile=", "split_k=", "cores=", "buffers="},
                             is_key)) {
      rest.append(part).push_back('/');
    }
  }
  return rest;
}

}  // namespace

std::vector<WeightedTime> weighted_times(const pb::Report& report) {
  std::vector<WeightedTime> times;
  for (int i = 0; i < report.cases_size(); ++i) {
    const std::optional<Speed> speed = speed_of(report.cases(i));
    const auto calls = static_cast<double>(report.cases(i).calls());
    if (!speed || calls * speed->seconds <= 0) continue;
    times.push_back({i, calls * speed->seconds, 0, speed->modelled});
  }
  // A call's tilings are alternatives, and a model would run the fastest.
  std::ranges::stable_sort(times, std::less(), &WeightedTime::seconds);
  std::set<std::string> seen;
  double total = 0;
  std::vector<WeightedTime> fastest;
  for (const WeightedTime& time : times) {
    if (!seen.insert(without_tiling(report.cases(time.position).name())).second) continue;
    fastest.push_back(time);
    total += time.seconds;
  }
  times = std::move(fastest);
  for (WeightedTime& time : times) time.share = time.seconds / total;
  std::ranges::stable_sort(times, std::greater(), &WeightedTime::seconds);
  return times;
}

std::string weighted_times_text(const pb::Report& report) {
  constexpr size_t kMostRows = 10;
  const std::vector<WeightedTime> times = weighted_times(report);
  if (times.empty()) return "";
  std::string text = fmt::format(
      "the model's time in {} of its {} distinct calls, {}: {}", times.size(), report.cases_size(),
      times[0].modelled ? "modelled" : "measured", seconds_text(times[0].seconds / times[0].share));
  for (size_t i = 0; i < std::min(times.size(), kMostRows); ++i) {
    const pb::CaseResult& result = report.cases(times[i].position);
    text +=
        fmt::format("\n  {:3.0f}% {:>9} {:>12}  {}", 100 * times[i].share,
                    seconds_text(times[i].seconds), counted(result.calls(), "call"), result.name());
  }
  return text;
}

}  // namespace optest
