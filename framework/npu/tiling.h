#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "optest/npu/device.h"
#include "optest/npu/lanes.h"
#include "optest/tensor/shape.h"

namespace optest::npu {

// The extents of a cube tile along one of m, k and n. l1 is a multiple of l0.
struct CubeExtent {
  int64_t l0 = 0;
  int64_t l1 = 0;
};

struct CubeTile {
  CubeExtent m;
  CubeExtent k;
  CubeExtent n;
};

// How a case wants its work cut up. The kernel chooses whatever is left unset.
struct Tiling {
  Dims view;  // cores take whole views; an extent of -1 leaves its axis whole
  Dims tile;  // each view is cut into tiles, which fit UB
  std::optional<CubeTile> cube;
  int split_k = 0;  // the parts that a matmul's K is spread over; -1 lets the kernel say how many
  int cores = 0;    // at most
  int buffers = 0;  // 1 turns double buffering off
  // The tile was sized for someone else's kernel. If ours needs more UB, it cuts the tile further.
  bool tile_is_a_bound = false;

  bool fixes_axes() const { return !view.empty() || !tile.empty(); }
  int core_limit(const Chip& chip, Unit unit) const;
};

// The space that a vector kernel tiles.
struct Domain {
  Dims shape;
  // Axes that the body walks itself, such as those of a reduction. On them it is handed the box
  // of the first tile, and views don't cut them.
  Dims walked_axes;
  // The longest last extent of a tile that the kernel chooses, where squarer tiles serve better.
  int64_t max_columns = INT64_MAX;
};

// Computes the tile at `box`, whose shape is the valid one: short at the edges. It may depend on
// shapes but not on data, and needs no more Values for a later tile than for the first.
using TileBody = std::function<void(Lanes& lanes, const Box& box)>;

// Cuts the domain into views and tiles, and launches the body on each over the vector cores.
// Throws TilingError if the tile does not fit UB.
void for_each_tile(Device& device, const Domain& domain, const Tiling& tiling,
                   const TileBody& body);

// Gives windows of one shape the fewest axes, ordered as the first one lies in memory. For
// kernels to which the order of elements means nothing. Absent windows are passed over.
void simplify_axes(std::vector<Global>& windows);

// Carries a view and a tile that are given for `shape` over to its axes in another order.
void reorder_axes(Tiling& tiling, const Dims& shape, const Dims& order);

// Extents of at most `elements` in all, filled from the last axis outwards.
Dims fill_extents(const Dims& shape, int64_t elements, int64_t max_columns = INT64_MAX);

// A case's view or tile, checked against the shape that it cuts and clipped to it.
Dims clip_extents(const Dims& extents, const Dims& shape, const char* what);

}  // namespace optest::npu
