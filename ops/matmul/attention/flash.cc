// The plan of the attention kernel, and the order in which the cores of a group take its steps.

#include "optest/ops/matmul/attention/flash.h"

#include <algorithm>
#include <deque>

#include "optest/npu/core_group.h"
#include "optest/ops/matmul/attention/cube_side.h"
#include "optest/ops/matmul/attention/vector_side.h"

namespace optest::attention {
namespace {

using npu::Channel;
using npu::Global;
using npu::Space;
using npu::Unit;

struct Job {
  int64_t head;
  Box box;
  int64_t first_key;
  int64_t end_key;
};

// Causal rows and decoded sequences differ in length. Every group deals out the same jobs, the
// longest first and each to the group that has least, and keeps its own.
std::vector<Job> jobs_of(const npu::CoreGroup& group, const Band& band, const BoxGrid& boxes,
                         const Dims& key_counts) {
  std::vector<Job> all;
  for (int64_t head = 0; head < std::ssize(key_counts); ++head) {
    for (int64_t i = 0; i < boxes.size(); ++i) {
      const Box box = boxes[i];
      const auto [first, end] = band.range(box.starts[0], box.shape[0], key_counts[head]);
      all.push_back({head, box, first, end});
    }
  }
  std::ranges::stable_sort(all, {}, [](const Job& job) { return job.first_key - job.end_key; });
  Dims loads(group.count(), 0);
  std::vector<Job> own;
  for (const Job& job : all) {
    const auto idlest = std::ranges::min_element(loads);
    *idlest += job.end_key - job.first_key + 2 * FlashPlan::kPiece;
    if (idlest - loads.begin() == group.id()) own.push_back(job);
  }
  return own;
}

struct Exchanges {
  Global scores;
  Global shares;
  Global products;
};

void run_steps(npu::CoreGroup& group, const FlashPlan& plan, const Exchanges& exchanges,
               const std::vector<Step>& steps, std::deque<VectorSide>& vectors) {
  Channel scores(group, exchanges.scores, Unit::kCube, 0);
  Channel shares(group, exchanges.shares, Unit::kVector, 8);
  Channel products(group, exchanges.products, Unit::kCube, 16);
  npu::Core& core = group.cube();
  CubeSide cube(core, plan);
  const auto exists = [&](int64_t turn) { return turn >= 0 && turn < std::ssize(steps); };
  for (int64_t turn = 0; turn < std::ssize(steps) + FlashPlan::kLag; ++turn) {
    const int64_t late = turn - FlashPlan::kLag;
    if (exists(turn)) cube.begin_scores(steps[turn], scores.begin(core, turn));
    if (exists(late)) cube.begin_product(steps[late], shares.begin(core, late));
    cube.multiply();
    if (exists(turn)) scores.end(core, turn);
    if (exists(late)) {
      shares.end(core, late);
      cube.finish_product(products.begin(core, late));
      products.end(core, late);
    }
    for (VectorSide& side : vectors) {
      if (const int64_t last = turn - 1; exists(last)) {
        side.softmax(steps[last], last, scores.begin(side.core(), last),
                     shares.begin(side.core(), last));
        scores.end(side.core(), last);
        shares.end(side.core(), last);
      }
      if (!exists(late)) continue;
      side.accumulate(steps[late], late, products.begin(side.core(), late));
      products.end(side.core(), late);
    }
  }
}

}  // namespace

FlashPlan::FlashPlan(const Launch& launch, const Workload& workload)
    : dtype(launch.output.dtype()) {
  const npu::Chip& chip = launch.device.chip();
  const npu::Tiling& tiling = launch.tiling;
  if (tiling.cube || !tiling.view.empty() ||
      (!tiling.tile.empty() && (tiling.tile.size() != 2 || std::ranges::min(tiling.tile) < 1))) {
    throw npu::TilingError(
        "attention takes no view, and a tile of queries x keys, such as 128x512");
  }
  const DeviceHead head = workload.head_at(0);
  depth = head.queries.shape()[1];
  buffers = tiling.buffers == 1 ? 1 : 2;
  masked = head.mask.present();
  const Scoring& scoring = workload.scoring;
  prescaled = masked || scoring.softcap > 0 || !(scoring.scale > 0) ||
              !chip.has(npu::Op::kFma, DType::kFloat32);

  // L0C holds the products and two pieces of scores, and half of L1 holds the queries of two jobs.
  columns = std::min({head.output.shape()[1], int64_t{256},
                      chip.bytes(Space::kL0B) / 2 / kPiece / size_of(dtype)});
  const int64_t most_rows = std::min(
      {chip.bytes(Space::kL0C) / (npu::Tile::padded_pitch(DType::kFloat32, columns) + 8 * kPiece),
       chip.bytes(Space::kL0A) / 2 / kDepthBytes,
       chip.bytes(Space::kL1) / 4 / npu::Tile::padded_pitch(dtype, depth)});
  const bool chosen = tiling.tile.empty();
  rows = std::min(head.queries.shape()[0],
                  chosen ? std::min<int64_t>(most_rows, 128) : tiling.tile[0]);
  if (rows < 1 || rows > most_rows) {
    throw npu::TilingError("the cube of the {} has room for {} queries of {} elements at a time",
                           chip.name, most_rows, depth);
  }
  share = ceil_div(rows, launch.device.vector_cores_per_group());
  chunk = VectorSide::chunk_that_fits(*this, scoring, chip.bytes(Space::kUb));
  // Longer steps have less overhead, but their exchanges would crowd the keys out of L2.
  keys = chosen ? std::min<int64_t>(1536, chunk) : tiling.tile[1];
  keys = std::min(keys, round_up(std::max<int64_t>(workload.most_keys, 1), kPiece));
  if (std::max({keys, columns, int64_t{1}}) > chunk) {
    throw npu::TilingError("with {} queries, the UB of the {} has room for {} scores at a time",
                           rows, chip.name, chunk);
  }
}

void launch_flash(const Launch& launch, const Workload& workload) {
  if (launch.output.size() == 0) return;
  npu::Device& device = launch.device;
  const FlashPlan plan(launch, workload);
  const BoxGrid boxes(Box::whole(workload.head_at(0).output.shape()), {plan.rows, plan.columns});
  const auto groups =
      static_cast<int>(std::min<int64_t>({launch.tiling.core_limit(device.chip(), Unit::kCube),
                                          device.most_groups(), workload.heads * boxes.size()}));
  const Exchanges exchanges{
      device.exchange(DType::kFloat32, {groups, FlashPlan::kLag, plan.rows, plan.keys}),
      device.exchange(plan.dtype, {groups, FlashPlan::kLag, plan.rows, plan.keys}),
      device.exchange(DType::kFloat32, {groups, 2, plan.rows, plan.columns})};

  device.launch_groups(groups, [&](npu::CoreGroup& group) {
    std::deque<VectorSide> vectors;
    for (int i = 0; i < group.vector_count(); ++i) {
      workload.key_counts(vectors.emplace_back(group.vector(i), i, plan, workload.scoring).core());
    }
    std::deque<DeviceHead> heads;
    std::vector<Step> steps;
    for (const Job& job :
         jobs_of(group, workload.scoring.band, boxes, workload.key_counts(group.cube()))) {
      const DeviceHead* head = &heads.emplace_back(workload.head_at(job.head));
      for (int64_t key = job.first_key; key < job.end_key; key += plan.keys) {
        const int64_t count = std::min(plan.keys, job.end_key - key);
        steps.push_back(
            {head, job.box, key, count, key == job.first_key, key + count == job.end_key});
      }
      if (job.first_key < job.end_key) continue;
      for (VectorSide& side : vectors) side.store_without_keys({head, job.box});
    }
    run_steps(group, plan, exchanges, steps, vectors);
  });
}

}  // namespace optest::attention
