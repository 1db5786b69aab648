#include "optest/batch/shard.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <random>

#include "optest/backend/factory.h"
#include "optest/base/parallel.h"
#include "optest/batch/plan.h"
#include "optest/batch/suite_runner.h"
#include "optest/plots/error_plots.h"
#include "optest/report/merge.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

std::mt19937_64 seeded(uint64_t seed) { return std::mt19937_64(seed); }

// Cases that pass, fail, are skipped or refused, and faults in the file.
std::string random_cases(std::mt19937_64& random) {
  const std::vector<std::string> operators = {"abs", "exp", "add", "sum", "softmax"};
  std::string text;
  for (uint64_t i = 0, count = 1 + random() % 20; i < count; ++i) {
    const uint64_t kind = random() % 12;
    std::string fields = fmt::format(R"(op: "{}" shape: "{}x{}")", operators[random() % 5],
                                     1 + random() % 40, 1 + random() % 40);
    if (kind == 0) fields = R"(op: "sqrt" input { values: [4, 9] } output { values: [2, 4] })";
    if (kind == 1) fields = R"(op: "add" shape: "2, 3" expect_error: "shape")";
    if (kind == 2) fields = R"(op: "unheard_of")";
    text += fmt::format("case {{ name: \"n{}\" {} }}\n", i, fields);
  }
  return text;
}

pb::Report run_part(Suite suite, const std::optional<ShardPlace>& place, uint64_t seed) {
  const std::unique_ptr<Backend> backend = make_backend("npu");
  const RunOptions options{.seed = seed, .max_elements = 1200, .observers = {record_error_plots}};
  pb::Report report = plan_report(suite, *backend, options, {});
  if (place) take_shard(*place, options, suite, report);
  suite.errors.clear();  // They are in the report, and need not be printed.
  Console console(suite.cases.size(), Console::Listing::kNone);
  run_suite({suite, *backend, options, [](const Case& test) { return test.name; }, console},
            report);
  return report;
}

std::string without_clock(pb::Report report) {
  report.mutable_run()->clear_started_unix_seconds();
  report.mutable_run()->clear_wall_seconds();
  for (pb::CaseResult& result : *report.mutable_cases()) result.clear_wall_seconds();
  report.mutable_run()->mutable_machine()->clear_threads();
  return report.DebugString();
}

TEST(Shards, MergedInAnyOrderTheyEqualOneRun) {
  const int threads = thread_count();
  for (uint64_t seed = 0; seed < 25; ++seed) {
    std::mt19937_64 random(seed);
    const Suite suite = load_text(random_cases(random));
    const auto count = static_cast<uint32_t>(1 + random() % 7);
    std::vector<ShardReport> shards;
    shards.reserve(count);
    set_thread_count(3);
    for (uint32_t index = 0; index < count; ++index) {
      shards.push_back({"shard.pb", run_part(suite, ShardPlace{index, count}, seed)});
    }
    std::ranges::shuffle(shards, random);
    set_thread_count(1);
    EXPECT_EQ(without_clock(merge_shards(shards)), without_clock(run_part(suite, {}, seed)))
        << "seed " << seed;
  }
  set_thread_count(threads);
}

TEST(Shards, TheirLoadsDifferByNoMoreThanOneCase) {
  std::mt19937_64 random = seeded(7);
  std::vector<int64_t> costs(500);
  for (int64_t& cost : costs) cost = int64_t{1} << (random() % 20);
  std::vector<int64_t> loads(8);
  for (uint32_t index = 0; index < loads.size(); ++index) {
    for (const uint32_t at : positions_of_shard(costs, {index, 8})) loads[index] += costs[at];
  }
  EXPECT_EQ(std::reduce(loads.begin(), loads.end()), std::reduce(costs.begin(), costs.end()));
  // There are plenty of cheap cases to even out the last differences.
  EXPECT_LT(std::ranges::max(loads) - std::ranges::min(loads), std::ranges::max(costs) / 100);
}

using Variables = std::map<std::string, std::string>;

std::string place_under(const Variables& variables) {
  try {
    const ShardPlace place = place_from_launcher([&](const char* name) {
      return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
    });
    return fmt::format("{}/{}", place.index, place.count);
  } catch (const Error& error) {
    return error.what();
  }
}

Variables array_job(int id, int first, int last, int step, int count) {
  return {{"SLURM_ARRAY_TASK_ID", std::to_string(id)},
          {"SLURM_ARRAY_TASK_MIN", std::to_string(first)},
          {"SLURM_ARRAY_TASK_MAX", std::to_string(last)},
          {"SLURM_ARRAY_TASK_STEP", std::to_string(step)},
          {"SLURM_ARRAY_TASK_COUNT", std::to_string(count)}};
}

TEST(Shards, TakeTheirPlaceFromTheLauncher) {
  EXPECT_EQ(place_under({{"PMI_RANK", "2"}, {"PMI_SIZE", "3"}}), "2/3");
  EXPECT_EQ(place_under({{"SLURM_PROCID", "1"}, {"SLURM_NTASKS", "4"}}), "1/4");
  EXPECT_EQ(place_under(array_job(7, 1, 10, 3, 4)), "2/4");

  Variables job = {{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}, {"ENVIRONMENT", "BATCH"}};
  EXPECT_EQ(place_under(job), "0/1");
  job["SLURM_STEP_NUM_TASKS"] = "2";
  EXPECT_EQ(place_under(job), "0/2");
  job.merge(Variables{{"OMPI_COMM_WORLD_RANK", "5"}, {"OMPI_COMM_WORLD_SIZE", "8"}});
  EXPECT_EQ(place_under(job), "5/8");
  job.merge(array_job(2, 1, 3, 1, 3));
  EXPECT_EQ(place_under(job), "13/24");
}

TEST(Shards, NeverGuessTheirPlace) {
  EXPECT_TRUE(mentions(place_under({}), "auto needs srun"));
  EXPECT_TRUE(mentions(place_under({{"PMI_RANK", "1"}}), "auto needs srun"));
  EXPECT_TRUE(mentions(place_under({{"PMI_RANK", "x"}, {"PMI_SIZE", "3"}}), "PMI_RANK"));
  EXPECT_TRUE(mentions(place_under({{"PMI_RANK", "3"}, {"PMI_SIZE", "3"}}), "shard 3 of 3"));
  EXPECT_TRUE(mentions(place_under(array_job(3, 1, 7, 1, 3)), "not evenly spaced"));
}

}  // namespace
}  // namespace optest::testing
