#include "optest/ops/matmul/cube_plan.h"

#include <algorithm>

namespace optest::matmul {
namespace {

using npu::CubeExtent;
using npu::CubeTile;
using npu::kFractalRows;
using npu::Space;
using npu::TilingError;

std::string tile_text(const CubeTile& tile) {
  return fmt::format("[{},{}],[{},{}],[{},{}]", tile.m.l0, tile.m.l1, tile.k.l0, tile.k.l1,
                     tile.n.l0, tile.n.l1);
}

// A matrix may be staged in either orientation, and its rows are padded.
int64_t staged_bytes(DType dtype, int64_t rows, int64_t columns) {
  return std::max(checked_mul(rows, npu::Tile::padded_pitch(dtype, columns)),
                  checked_mul(columns, npu::Tile::padded_pitch(dtype, rows)));
}

// As large as L0C holds, since loads from global memory bound the cube; but small enough that
// every core gets a tile.
CubeTile choose_tile(const npu::Chip& chip, const Problem& problem, DType dtype, int cores) {
  int64_t m = std::min<int64_t>(128, round_up(problem.m, kFractalRows));
  int64_t n = std::min<int64_t>(256, round_up(problem.n, kFractalRows));
  const auto too_large = [&] {
    const int64_t tiles =
        element_count(problem.batch) * ceil_div(problem.m, m) * ceil_div(problem.n, n);
    const bool fits = 4 * m * n <= chip.bytes(Space::kL0C) && 128 * m <= chip.bytes(Space::kL0A) &&
                      128 * n <= chip.bytes(Space::kL0B) &&
                      256 * (m + n + 8) <= chip.bytes(Space::kL1);
    return std::max(m, n) > (fits ? 64 : kFractalRows) && (!fits || tiles < cores);
  };
  while (too_large()) {
    int64_t& longer = m > n ? m : n;
    longer = round_up(longer / 2, kFractalRows);
  }
  const int64_t k = 128 / size_of(dtype);
  return {{m, m}, {k, 2 * k}, {n, n}};
}

void check_tile(const CubeTile& tile) {
  for (const CubeExtent& extent : {tile.m, tile.k, tile.n}) {
    if (extent.l0 < 1 || extent.l1 < extent.l0 || extent.l1 % extent.l0 != 0) {
      throw TilingError("in the tile {}, each L1 extent must be a multiple of its positive L0 one",
                        tile_text(tile));
    }
  }
}

}  // namespace

CubePlan::CubePlan(const npu::Chip& chip, const npu::Tiling& tiling, const Problem& problem,
                   DType dtype, bool biased) {
  const int cores = tiling.core_limit(chip, npu::Unit::kCube);
  if (!tiling.tile.empty()) {
    throw TilingError("a product takes a cube tile such as [128,128],[64,128],[128,256], not {}",
                      shape_text(tiling.tile));
  }
  tile = tiling.cube ? *tiling.cube : choose_tile(chip, problem, dtype, cores);
  check_tile(tile);
  view = tiling.view.empty() ? Dims{tile.m.l1, tile.n.l1}
                             : npu::clip_extents(tiling.view, {problem.m, problem.n}, "view");

  const int64_t panels = std::max<int64_t>(ceil_div(problem.k, tile.k.l1), 1);
  const int64_t views =
      element_count(problem.batch) * ceil_div(problem.m, view[0]) * ceil_div(problem.n, view[1]);
  const int64_t wanted = tiling.split_k < 0 ? std::max<int64_t>(cores / views, 2) : tiling.split_k;
  const int64_t panels_each = ceil_div(panels, std::clamp<int64_t>(wanted, 1, panels));
  splits = ceil_div(panels, panels_each);
  split_depth = checked_mul(panels_each, tile.k.l1);

  // The deepest ring that fits, up to `most`.
  const auto fit = [&](Space space, int64_t bytes, int64_t reserved, int64_t most) {
    const int64_t least = tiling.buffers == 2 ? 2 : 1;
    const int64_t depth = std::min((chip.bytes(space) - reserved) / bytes, most);
    if (depth < least) {
      throw TilingError("the tile {} needs {} bytes of {}, and the {} has {}", tile_text(tile),
                        least * bytes + reserved, npu::kSpaceNames[space], chip.name,
                        chip.bytes(space));
    }
    return Buffers{bytes, tiling.buffers > 0 ? least : depth};
  };
  l0a = fit(Space::kL0A, checked_mul(tile.m.l0, npu::Tile::padded_pitch(dtype, tile.k.l0)), 0, 2);
  l0b = fit(Space::kL0B, checked_mul(tile.k.l0, npu::Tile::padded_pitch(dtype, tile.n.l0)), 0, 2);
  l0c = fit(Space::kL0C,
            checked_mul(tile.m.l0, npu::Tile::padded_pitch(DType::kFloat32, tile.n.l0)), 0, 2);
  if (biased) {
    l1_bias.bytes = npu::Tile::padded_pitch(DType::kFloat32, tile.n.l0);
  }
  l1_a.bytes = staged_bytes(dtype, tile.m.l1, tile.k.l1);
  l1_b.bytes = staged_bytes(dtype, tile.k.l1, tile.n.l1);
  // Four panels in flight hide the latency of global memory.
  l1_a.depth = l1_b.depth =
      fit(Space::kL1, checked_add(l1_a.bytes, l1_b.bytes), l1_bias.bytes, 4).depth;
}

}  // namespace optest::matmul
