#include "optest/ops/common/scale_blocks.h"

#include "optest/npu/expressions.h"
#include "optest/ops/common/axes.h"

namespace optest {
namespace {

// One launch, over windows whose entries broadcast to their elements.
struct ScaledWindows {
  std::vector<npu::Global> elements;
  std::vector<npu::Global> entries;
  npu::Tiling tiling;

  ScaledWindows cut_into(const BlockRun& run) const {
    ScaledWindows cut{elements, entries, run.tiling(tiling, elements.front().shape())};
    for (npu::Global& window : cut.elements) {
      if (window.present()) window = run.elements(window);
    }
    for (npu::Global& window : cut.entries) {
      if (window.present()) window = run.entries(window);
    }
    return cut;
  }

  ScaledTile tile(npu::Lanes& lanes, const Box& box) const {
    ScaledTile part{lanes, elements, entries};
    for (npu::Global& window : part.elements) {
      if (window.present()) window = window.window(box);
    }
    for (npu::Global& window : part.entries) {
      if (!window.present()) continue;
      // An entry that serves a whole row of the tile is loaded once.
      Box own = box;
      if (window.rank() > 0 && window.shape().back() == 1) own.shape.back() = 1;
      window = window.broadcast_to(elements.front().shape()).window(own);
    }
    return part;
  }
};

}  // namespace

npu::Value ScaledTile::entry(size_t index) const {
  const npu::Global& window = entries[index];
  return convert(lanes.load(window, std::min<size_t>(window.rank(), 1)), DType::kFloat32);
}

void for_each_scaled_tile(npu::Device& device, const npu::Tiling& tiling, const ScaleBlocks& blocks,
                          const std::vector<npu::Global>& elements,
                          std::vector<npu::Global> entries,
                          const std::function<void(const ScaledTile&)>& body) {
  const Dims& shape = elements.front().shape();
  if (element_count(shape) == 0) return;
  for (npu::Global& window : entries) {
    if (window.present()) window = blocks.shaped(window);
  }
  std::vector<ScaledWindows> launches = {{elements, entries, tiling}};
  // From the last axis, as each cut adds one.
  for (int64_t axis = std::ssize(shape) - 1; axis >= 0; --axis) {
    if (blocks.lengths[axis] == 1 || blocks.counts[axis] == 1) continue;
    std::vector<ScaledWindows> finer;
    for (const ScaledWindows& windows : launches) {
      for (const BlockRun& run : block_runs(axis, shape[axis], blocks.lengths[axis])) {
        finer.push_back(windows.cut_into(run));
      }
    }
    launches = std::move(finer);
  }
  for (const ScaledWindows& windows : launches) {
    for_each_tile(device, {windows.elements.front().shape()}, windows.tiling,
                  [&](npu::Lanes& lanes, const Box& box) { body(windows.tile(lanes, box)); });
  }
}

std::vector<double> ScaleBlocks::read(Evaluation& evaluation, const Tensor& scale, const Box& box,
                                      double absent) const {
  std::vector<double> spread(element_count(box.shape), absent);
  if (!scale.present() || spread.empty()) return spread;
  Box blocks = box;
  for (size_t axis = 0; axis < lengths.size(); ++axis) {
    blocks.starts[axis] = box.starts[axis] / lengths[axis];
    blocks.shape[axis] =
        ceil_div(box.starts[axis] + box.shape[axis], lengths[axis]) - blocks.starts[axis];
  }
  const std::vector<double> entries = evaluation.read(shaped(scale).window(blocks));

  // Where each element's entry is, built up one axis at a time.
  std::vector<int64_t> places = {0};
  for (size_t axis = 0; axis < lengths.size(); ++axis) {
    Dims own(box.shape[axis]);
    for (int64_t i = 0; i < box.shape[axis]; ++i) {
      own[i] = (box.starts[axis] + i) / lengths[axis] - blocks.starts[axis];
    }
    std::vector<int64_t> finer;
    finer.reserve(places.size() * own.size());
    for (const int64_t outer : places) {
      for (const int64_t block : own) finer.push_back(outer * blocks.shape[axis] + block);
    }
    places = std::move(finer);
  }
  for (size_t i = 0; i < spread.size(); ++i) spread[i] = entries[places[i]];
  return spread;
}

}  // namespace optest
