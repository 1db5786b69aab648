#include "optest/npu/tiling.h"

#include <algorithm>
#include <bit>
#include <cstdlib>

namespace optest::npu {
namespace {

// Smaller tiles drown in each instruction's start-up; larger ones leave no room to overlap.
constexpr int64_t kLeastWorthwhileTile = 2048;
constexpr int64_t kLargestChosenTile = 8192;

struct Choice {
  Dims tile;
  UbPlan plan;
};

UbPlan rehearse(const Device& device, const Dims& tile, const TileBody& body) {
  Core core = device.rehearsal();
  Lanes lanes(core, {});
  body(lanes, Box::whole(tile));
  return lanes.plan();
}

[[noreturn]] void refuse(const Chip& chip, const Dims& tile, const UbPlan& plan) {
  throw TilingError("the tile {} needs {} bytes of UB, and the {} has {}", shape_text(tile),
                    plan.bytes(), chip.name, chip.bytes(Space::kUb));
}

Choice choose_tile(const Device& device, const Domain& domain, const Dims& view,
                   const Tiling& tiling, const TileBody& body) {
  const int64_t available = device.chip().bytes(Space::kUb);
  const int64_t share =
      element_count(domain.shape) / tiling.core_limit(device.chip(), Unit::kVector);
  auto elements = static_cast<int64_t>(
      std::bit_floor<uint64_t>(std::clamp(share, kLeastWorthwhileTile, kLargestChosenTile)));
  while (true) {
    const Dims tile = fill_extents(view, elements, domain.max_columns);
    UbPlan plan = rehearse(device, tile, body);
    if (tiling.buffers != 1) plan = plan.double_buffered();
    if (plan.bytes() <= available) return {tile, plan};
    if (elements == 1) refuse(device.chip(), tile, plan);
    const int64_t factor = std::max<int64_t>(plan.bytes() / available, 2);
    elements = static_cast<int64_t>(
        std::bit_ceil<uint64_t>(std::min(elements, element_count(tile)) / factor));
  }
}

Choice fit_given_tile(const Device& device, const Domain& domain, const Dims& tile,
                      const Tiling& tiling, const TileBody& body) {
  const int64_t available = device.chip().bytes(Space::kUb);
  const UbPlan single = rehearse(device, tile, body);
  const UbPlan doubled = single.double_buffered();
  const bool doubles = tiling.buffers == 2 || (tiling.buffers == 0 && doubled.bytes() <= available);
  const UbPlan& plan = doubles ? doubled : single;
  if (plan.bytes() <= available) return {tile, plan};
  if (!tiling.tile_is_a_bound) refuse(device.chip(), tile, plan);
  return choose_tile(device, domain, tile, tiling, body);
}

}  // namespace

int Tiling::core_limit(const Chip& chip, Unit unit) const {
  return cores > 0 ? std::min(cores, chip.cores(unit)) : chip.cores(unit);
}

Dims fill_extents(const Dims& shape, int64_t elements, int64_t max_columns) {
  Dims extents(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int64_t room = axis + 1 == shape.size() ? std::min(elements, max_columns) : elements;
    extents[axis] = std::max<int64_t>(std::min(shape[axis], room), 1);
    elements /= extents[axis];
  }
  return extents;
}

Dims clip_extents(const Dims& extents, const Dims& shape, const char* what) {
  if (extents.empty() || shape.empty()) return shape;
  if (extents.size() != shape.size()) {
    throw TilingError("the {} {} needs one extent for each axis of {}", what, shape_text(extents),
                      shape_text(shape));
  }
  Dims clipped(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    clipped[axis] = std::max<int64_t>(shape[axis], 1);  // so that it stays a legal extent
    if (extents[axis] == -1) continue;
    if (extents[axis] < 1) {
      throw TilingError("the {} {} needs positive extents, or -1", what, shape_text(extents));
    }
    clipped[axis] = std::min(extents[axis], clipped[axis]);
  }
  return clipped;
}

void for_each_tile(Device& device, const Domain& domain, const Tiling& tiling,
                   const TileBody& body) {
  if (tiling.cube) throw TilingError("a cube tile is for matmul; give one extent for each axis");
  Dims view = clip_extents(tiling.view, domain.shape, "view");
  for (const int64_t axis : domain.walked_axes) view[axis] = domain.shape[axis];
  const Dims given = clip_extents(tiling.tile, view, "tile");
  if (element_count(domain.shape) == 0) return;
  const Choice choice = tiling.tile.empty() ? choose_tile(device, domain, view, tiling, body)
                                            : fit_given_tile(device, domain, given, tiling, body);

  Box shared_out = Box::whole(domain.shape);
  for (const int64_t axis : domain.walked_axes) shared_out.shape[axis] = choice.tile[axis];
  const BoxGrid views(shared_out, tiling.view.empty() ? choice.tile : view);
  const auto cores = static_cast<int>(
      std::min<int64_t>(tiling.core_limit(device.chip(), Unit::kVector), views.size()));
  device.launch(Unit::kVector, cores, [&](Core& core) {
    Lanes lanes(core, choice.plan);
    const int64_t end = views.size() * (core.id() + 1) / cores;
    for (int64_t v = views.size() * core.id() / cores; v < end; ++v) {
      const BoxGrid tiles(views[v], choice.tile);
      for (int64_t t = 0; t < tiles.size(); ++t) {
        const Box box = tiles[t];
        core.enter_tile(box.starts);
        body(lanes, box);
      }
    }
  });
}

void reorder_axes(Tiling& tiling, const Dims& shape, const Dims& order) {
  if (!tiling.view.empty()) tiling.view = select(clip_extents(tiling.view, shape, "view"), order);
  if (!tiling.tile.empty()) tiling.tile = select(clip_extents(tiling.tile, shape, "tile"), order);
}

void simplify_axes(std::vector<Global>& windows) {
  const Dims& strides = windows.front().layout().strides;
  Dims order = identity_permutation(strides.size());
  std::ranges::sort(order, {},
                    [&](int64_t axis) { return std::pair(-std::abs(strides[axis]), axis); });
  std::vector<Layout> layouts;
  for (const Global& window : windows) {
    if (window.present()) layouts.push_back(window.layout().permute(order));
  }
  merge_axes(layouts);
  auto next = layouts.begin();
  for (Global& window : windows) {
    if (window.present()) window = window.with_layout(*next++);
  }
}

}  // namespace optest::npu
