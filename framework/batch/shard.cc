#include "optest/batch/shard.h"

#include <algorithm>
#include <numeric>
#include <queue>

#include "optest/base/text.h"
#include "optest/suite/aten_case.h"
#include "optest/suite/inputs.h"

namespace optest {
namespace {

constexpr int64_t kMaxShards = 1'000'000;

ShardPlace checked_place(int64_t index, int64_t count, std::string_view origin) {
  if (count < 1 || count > kMaxShards || index < 0 || index >= count) {
    throw Error("{} gives shard {} of {}, but shards count from 0 to N-1, and N from 1 to {}",
                origin, index, count, kMaxShards);
  }
  return {static_cast<uint32_t>(index), static_cast<uint32_t>(count)};
}

class Launcher {
 public:
  explicit Launcher(const Environment& environment) : environment_(environment) {}

  // Among the tasks of one mpirun or srun.
  std::optional<ShardPlace> task() const {
    // MPI comes first: inside a Slurm job, Slurm's variables describe mpirun's own daemons.
    if (auto place = pair("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE")) return place;
    if (auto place = pair("PMI_RANK", "PMI_SIZE")) return place;
    if (auto place = pair("SLURM_PROCID", "SLURM_STEP_NUM_TASKS")) return place;
    // A batch script is one process, however many tasks its job has room for.
    if (environment_("ENVIRONMENT") == "BATCH" && number("SLURM_PROCID")) return ShardPlace{};
    return pair("SLURM_PROCID", "SLURM_NTASKS");
  }

  std::optional<int64_t> local_rank() const {
    if (auto rank = number("OMPI_COMM_WORLD_LOCAL_RANK")) return rank;
    if (auto rank = number("MPI_LOCALRANKID")) return rank;
    return number("SLURM_LOCALID");
  }

  // Among the jobs of a Slurm array.
  std::optional<ShardPlace> array_job() const {
    const std::optional<int64_t> id = number("SLURM_ARRAY_TASK_ID");
    if (!id) return std::nullopt;
    const int64_t first = number("SLURM_ARRAY_TASK_MIN").value_or(0);
    const int64_t step = std::max<int64_t>(number("SLURM_ARRAY_TASK_STEP").value_or(1), 1);
    const std::optional<int64_t> last = number("SLURM_ARRAY_TASK_MAX");
    const std::optional<int64_t> given = number("SLURM_ARRAY_TASK_COUNT");
    if (!last && !given) throw Error("SLURM_ARRAY_TASK_ID is set, but not SLURM_ARRAY_TASK_COUNT");
    const int64_t count = last ? (*last - first) / step + 1 : given.value_or(0);
    if (given.value_or(count) != count || (*id - first) % step != 0) {
      throw Error("the job array's indices are not evenly spaced; give a range, or --shard I/N");
    }
    return checked_place((*id - first) / step, count, "SLURM_ARRAY_TASK_ID");
  }

 private:
  std::optional<int64_t> number(const char* name) const {
    const std::optional<std::string> text = environment_(name);
    if (!text || text->empty()) return std::nullopt;
    try {
      const int64_t value = parse_int(*text);
      if (value < 0 || value > int64_t{UINT32_MAX}) throw Error("{} is out of range", value);
      return value;
    } catch (const Error& error) {
      throw Error("{}: {}", name, error.what());
    }
  }

  std::optional<ShardPlace> pair(const char* rank, const char* size) const {
    const std::optional<int64_t> index = number(rank);
    const std::optional<int64_t> count = number(size);
    if (!index || !count) return std::nullopt;
    return checked_place(*index, *count, rank);
  }

  const Environment& environment_;
};

}  // namespace

ShardPlace ShardPlace::parse(std::string_view text) {
  const std::vector<std::string> parts = split(text, '/');
  if (parts.size() != 2) throw Error("'{}' is neither I/N, such as 0/4, nor auto", text);
  return checked_place(parse_int(parts[0]), parse_int(parts[1]), fmt::format("'{}'", text));
}

ShardPlace place_from_launcher(const Environment& environment) {
  const Launcher launcher(environment);
  const std::optional<ShardPlace> job = launcher.array_job();
  const std::optional<ShardPlace> task = launcher.task();
  if (!job && !task) {
    throw Error(
        "auto needs srun, a Slurm job array or mpirun, but none of SLURM_PROCID, "
        "SLURM_ARRAY_TASK_ID, OMPI_COMM_WORLD_RANK and PMI_RANK is set with its count");
  }
  const ShardPlace outer = job.value_or(ShardPlace{});
  const ShardPlace inner = task.value_or(ShardPlace{});
  return checked_place(int64_t{outer.index} * inner.count + inner.index,
                       int64_t{outer.count} * inner.count, "the launcher");
}

std::optional<int> local_rank_from_launcher(const Environment& environment) {
  const std::optional<int64_t> rank = Launcher(environment).local_rank();
  if (!rank) return std::nullopt;
  if (*rank >= kMaxShards) throw Error("the launcher's local rank {} is out of range", *rank);
  return static_cast<int>(*rank);
}

int64_t estimated_cost(const Case& test, int64_t max_elements) {
  constexpr int64_t kOverhead = 8192;
  // Sums of costs must not overflow.
  constexpr double kMost = 0x1p42;
  // The reference and the model both multiply matrices at the speed of a BLAS.
  constexpr double kProductsForAByte = 128;
  if (!test.skip_reason.empty() || test.op == nullptr || test.recipe) return kOverhead;
  if (is_pytorch_case(test)) return kOverhead;
  try {
    const Signature signature = checked_signature(test);
    const auto too_large = [&](const std::optional<TensorSpec>& spec) {
      return spec && spec->size() > max_elements;
    };
    if (too_large(signature.output) || std::ranges::any_of(signature.inputs, too_large)) {
      return kOverhead;
    }
    const Work work = work_of(signature);
    const double computing =
        work.unit == npu::Unit::kCube ? work.operations / kProductsForAByte : work.operations;
    return kOverhead + static_cast<int64_t>(std::min(work.bytes + computing, kMost));
  } catch (const Error&) {
    return kOverhead;  // An illegal call is over at once.
  } catch (const Unsupported&) {
    return kOverhead;
  }
}

std::vector<uint32_t> positions_of_shard(const std::vector<int64_t>& costs, ShardPlace place) {
  std::vector<uint32_t> order(costs.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](uint32_t i) { return std::pair(-costs[i], i); });

  using Load = std::pair<int64_t, uint32_t>;  // the cost so far, and the shard
  std::priority_queue<Load, std::vector<Load>, std::greater<>> loads;
  for (uint32_t shard = 0; shard < place.count; ++shard) loads.emplace(0, shard);
  std::vector<uint32_t> ours;
  for (const uint32_t position : order) {
    const auto [load, shard] = loads.top();
    loads.pop();
    loads.emplace(load + costs[position], shard);
    if (shard == place.index) ours.push_back(position);
  }
  std::ranges::sort(ours);
  return ours;
}

Path path_for_shard(const Path& path, ShardPlace place) {
  return Path(path).replace_extension(
      fmt::format(".shard-{}-of-{}{}", place.index, place.count, path.extension().string()));
}

}  // namespace optest
