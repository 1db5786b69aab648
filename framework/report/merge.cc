#include "optest/report/merge.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <set>

#include "optest/base/error.h"
#include "optest/report/comparable.h"
#include "optest/report/devices.h"
#include "optest/report/report_file.h"

namespace optest {
namespace {

uint32_t count_of(const pb::Run& run) { return run.has_shard() ? run.shard().count() : 1; }

void require_same_run(const ShardReport& first, const ShardReport& other) {
  const pb::Run& a = first.report.run();
  const pb::Run& b = other.report.run();
  std::string why = why_not_one_run(a, b);
  if (why.empty() && count_of(a) != count_of(b)) {
    why = fmt::format("one is among {} shards and the other among {}", count_of(a), count_of(b));
  }
  if (why.empty() && a.plan().sources_digest() != b.plan().sources_digest()) {
    why = "their case files or their kernels' files differ";
  }
  if (why.empty() && !a.chip_digest().empty() && a.plan().build_id() != b.plan().build_id()) {
    why = "they come from different builds of this program, which holds the model's kernels";
  }
  if (why.empty() && a.plan().min_cases() != b.plan().min_cases()) {
    why = "they differ in --min-cases";
  }
  if (why.empty()) return;
  throw Error("{} and {} are not shards of one run: {}", first.origin.string(),
              other.origin.string(), why);
}

void require_each_once(const std::vector<ShardReport>& shards) {
  const uint32_t count = count_of(shards.front().report.run());
  std::map<uint32_t, const Path*> origins;
  for (const auto& [origin, report] : shards) {
    const uint32_t index = report.run().shard().index();
    if (index >= count) throw Error("{}: is damaged: shard {}/{}", origin.string(), index, count);
    if (const auto [earlier, first] = origins.try_emplace(index, &origin); !first) {
      throw Error("shard {}/{} is given twice: {} and {}", index, count, earlier->second->string(),
                  origin.string());
    }
  }
  constexpr size_t kMostNamed = 20;
  std::vector<uint32_t> missing;
  for (uint32_t index = 0; index < count && missing.size() < kMostNamed; ++index) {
    if (!origins.contains(index)) missing.push_back(index);
  }
  if (missing.empty()) return;
  throw Error("{} of the {} shards {} missing: {}{}", count - origins.size(), count,
              missing.size() == 1 ? "is" : "are", fmt::join(missing, ", "),
              count - origins.size() > missing.size() ? ", ..." : "");
}

// Shards run side by side, and perhaps on unlike machines, whose times no gate should compare.
pb::Run whole_run(const std::vector<ShardReport>& shards) {
  pb::Run whole = shards.front().report.run();
  whole.clear_shard();
  std::set<std::string> processors;
  for (const ShardReport& shard : shards) {
    const pb::Run& run = shard.report.run();
    whole.set_started_unix_seconds(
        std::min(whole.started_unix_seconds(), run.started_unix_seconds()));
    whole.set_wall_seconds(std::max(whole.wall_seconds(), run.wall_seconds()));
    whole.set_fail_on(std::min(whole.fail_on(), run.fail_on()));
    if (!whole.has_peaks() && run.has_peaks()) *whole.mutable_peaks() = run.peaks();
    if (run.backend() != whole.backend()) whole.set_backend(without_device_indices(run.backend()));
    if (run.against() != whole.against()) whole.set_against(without_device_indices(run.against()));
    if (run.has_device()) merge_device(run.device(), *whole.mutable_device());
    processors.insert(run.machine().processor());
  }
  whole.mutable_machine()->set_processor(fmt::format("{}", fmt::join(processors, "; ")));
  return whole;
}

void place_cases(std::vector<ShardReport>& shards, pb::Report& whole) {
  size_t total = 0;
  for (const ShardReport& shard : shards) total += shard.report.cases_size();
  if (total != whole.run().plan().cases()) {
    throw Error("the shards hold {} cases, but their run had {}", total,
                whole.run().plan().cases());
  }
  std::vector<pb::CaseResult*> places(total);
  for (auto& [origin, report] : shards) {
    const auto& positions = report.run().shard().positions();
    for (int i = 0; i < report.cases_size(); ++i) {
      const size_t position = i < positions.size() ? positions[i] : total;
      if (position >= total || places[position] != nullptr) {
        throw Error("{}: {} is in another shard too, or the file is damaged", origin.string(),
                    report.cases(i).name());
      }
      places[position] = report.mutable_cases(i);
    }
  }
  for (pb::CaseResult* result : places) whole.add_cases()->Swap(result);
}

}  // namespace

pb::Report merge_shards(std::vector<ShardReport> shards) {
  if (shards.empty()) throw Error("there are no reports to merge");
  for (const ShardReport& shard : shards) {
    require_complete(shard.report, shard.origin);
    require_same_run(shards.front(), shard);
  }
  require_each_once(shards);
  if (!shards.front().report.run().has_shard()) return std::move(shards.front().report);
  std::ranges::sort(shards, {},
                    [](const ShardReport& shard) { return shard.report.run().shard().index(); });

  pb::Report whole;
  whole.set_format_version(kReportFormatVersion);
  *whole.mutable_run() = whole_run(shards);
  place_cases(shards, whole);
  // Every shard reads every file, and so meets the same faults.
  std::set<std::string> known;
  for (const ShardReport& shard : shards) {
    for (const std::string& error : shard.report.errors()) {
      if (!known.contains(error)) whole.add_errors(error);
    }
    known.insert(shard.report.errors().begin(), shard.report.errors().end());
  }
  whole.set_complete(true);
  return whole;
}

}  // namespace optest
