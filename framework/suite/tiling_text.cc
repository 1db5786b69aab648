#include "optest/suite/tiling_text.h"

#include <algorithm>

#include "optest/base/text.h"
#include "optest/tensor/limits.h"

namespace optest {

void parse_tile(std::string_view text, npu::Tiling& tiling) {
  text = trim(text);
  if (text.starts_with("[[") && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const std::vector<std::string> pairs = split(text, ',');
  if (pairs.size() != 3 || !text.starts_with('[')) {
    tiling.tile = parse_dims(text);
    return;
  }
  const auto extent = [&](const std::string& pair) {
    const Dims sizes = parse_dims(pair);
    if (sizes.size() != 2) throw Error("'{}' in a cube tile is not a pair [L0, L1]", pair);
    return npu::CubeExtent{sizes[0], sizes[1]};
  };
  tiling.cube = {extent(pairs[0]), extent(pairs[1]), extent(pairs[2])};
}

void require_modest(const npu::Tiling& tiling) {
  for (const Dims* extents : {&tiling.view, &tiling.tile}) {
    require_modest(*extents);
    // Which signs and ranks make sense is for the operator to say.
    Dims shape = *extents;
    std::erase_if(shape, [](int64_t extent) { return extent <= 1; });
    require_legal_shape(shape);
  }
  if (const auto& cube = tiling.cube) {
    for (const npu::CubeExtent& extent : {cube->m, cube->k, cube->n}) {
      constexpr int64_t kMost = int64_t{1} << 20;
      if (std::max(extent.l0, extent.l1) > kMost || std::min(extent.l0, extent.l1) < -kMost) {
        throw Error("an extent of a cube tile is beyond the limit of {}", kMost);
      }
    }
  }
}

}  // namespace optest
