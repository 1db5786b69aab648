// conv2d on the cube, as an implicit GEMM: the image stays as it is in L1, and is unfolded into
// patches on its way to L0B.

#include <algorithm>
#include <utility>

#include "optest/npu/ring.h"
#include "optest/ops/common/axes.h"
#include "optest/ops/matmul/conv2d.h"
#include "optest/ops/matmul/cube_plan.h"

namespace optest::matmul::conv {
namespace {

using npu::Global;
using npu::Pipe;
using npu::Ring;
using npu::Space;
using npu::Tile;

// A matmul's plan, with L1 laid out for stages of whole channels.
struct ConvPlan {
  ConvPlan(const Launch& launch, const Convolution& conv)
      : dtype(launch.output.dtype()),
        cube(launch.device.chip(), launch.tiling,
             {{conv.batch, conv.groups},
              conv.filters,
              conv.depth(),
              conv.axes[0].positions() * conv.axes[1].positions()},
             dtype, false),
        filters(std::min(cube.tile.m.l0, conv.filters)),
        positions(npu::fill_extents({conv.axes[0].positions(), conv.axes[1].positions()},
                                    cube.tile.n.l0)),
        channels(std::clamp<int64_t>(cube.tile.k.l1 / conv.taps(), 1, conv.channels)),
        depth(launch.tiling.buffers > 0 ? launch.tiling.buffers : 4) {
    const npu::Chip& chip = launch.device.chip();
    while (depth * (weight_bytes(conv) + image_bytes(conv)) + bias_bytes() >
           chip.bytes(Space::kL1)) {
      int64_t* cut = &channels;
      if (*cut == 1) {
        cut = weight_bytes(conv) > image_bytes(conv) ? &filters
                                                     : &positions[positions[0] > 1 ? 0 : 1];
      }
      if (*cut == 1) cut = &depth;
      if (*cut == 1) {
        throw npu::TilingError("one window of one channel does not fit the {}'s L1", chip.name);
      }
      *cut = ceil_div(*cut, 2);
    }
  }

  int64_t weight_bytes(const Convolution& conv) const {
    return Tile::padded_bytes(dtype, filters, channels * conv.taps());
  }
  int64_t image_bytes(const Convolution& conv) const {
    const auto seen = [&](size_t i) {
      return std::min(conv.axes[i].span(positions[i]), conv.axes[i].extent);
    };
    return Tile::padded_bytes(dtype, channels, seen(0) * seen(1));
  }
  int64_t bias_bytes() const { return Tile::padded_bytes(dtype, filters, 1); }

  DType dtype;
  CubePlan cube;
  int64_t filters;   // of a tile
  Dims positions;    // its rows and columns
  int64_t channels;  // of a stage
  int64_t depth;     // stages in flight
};

class ConvCore {
 public:
  ConvCore(npu::Core& core, const Launch& launch, const Convolution& conv, const ConvPlan& plan)
      : core_(core),
        launch_(launch),
        conv_(conv),
        plan_(plan),
        weights_(core, Space::kL1, plan.weight_bytes(conv), plan.depth, Pipe::kCopyIn, Pipe::kLoad,
                 0),
        images_(core, Space::kL1, plan.image_bytes(conv), plan.depth, Pipe::kCopyIn, Pipe::kLoad,
                4),
        bias_(core, Space::kL1, plan.bias_bytes(), 1, Pipe::kCopyIn, Pipe::kCube),
        a_(core, Space::kL0A, plan.cube.l0a.bytes, plan.cube.l0a.depth, Pipe::kLoad, Pipe::kCube,
           0),
        b_(core, Space::kL0B, plan.cube.l0b.bytes, plan.cube.l0b.depth, Pipe::kLoad, Pipe::kCube,
           4),
        sums_(core, Space::kL0C, plan.cube.l0c.bytes, plan.cube.l0c.depth, Pipe::kCube,
              Pipe::kCopyOut) {}

  void compute(const Box& tile) {
    const Box box = conv_.in_output(tile);
    core_.enter_tile(box.starts);
    const Tile sums = sums_.acquire(DType::kFloat32, box.shape[1], box.shape[2] * box.shape[3]);
    started_ = launch_.inputs[kBias].present();
    if (started_) start_from_bias(sums, box.starts[1]);

    const Box seen = conv_.in_image(tile);
    const Global image = launch_.inputs[kX].window(seen);
    const Global filters = sliced(launch_.inputs[kWeight], 0, box.starts[1], box.shape[1]);
    const auto& [down, across] = conv_.axes;
    const npu::Patches patches{.image = {seen.shape[2], seen.shape[3]},
                               .window = {down.window, across.window},
                               .strides = {down.stride, across.stride},
                               .dilations = {down.dilation, across.dilation},
                               .origin = {down.start(box.starts[2]) - seen.starts[2],
                                          across.start(box.starts[3]) - seen.starts[3]},
                               .per_row = box.shape[3]};
    for (int64_t first = 0; first < conv_.channels; first += plan_.channels) {
      const int64_t count = std::min(plan_.channels, conv_.channels - first);
      add_channels(sums, sliced(filters, 1, first, count), sliced(image, 1, first, count), patches);
    }
    sums_.publish();
    core_.copy_out(launch_.output.window(box), sums);
    sums_.release();
  }

 private:
  Tile stage(Ring& ring, const Global& window, int64_t rows) {
    const Tile tile = ring.acquire(plan_.dtype, rows, window.size() / rows);
    core_.copy_in(tile, window);
    ring.publish();
    return tile;
  }

  void start_from_bias(const Tile& sums, int64_t first_filter) {
    core_.load_bias(
        sums, stage(bias_, sliced(launch_.inputs[kBias], 0, first_filter, sums.rows), sums.rows));
    bias_.release();
  }

  void add_channels(const Tile& sums, const Global& filters, const Global& image,
                    npu::Patches patches) {
    const Tile weights = stage(weights_, filters, sums.rows);
    const Tile pixels = stage(images_, image, image.shape()[1]);
    const int64_t step = plan_.cube.tile.k.l0;
    for (; patches.first_tap < weights.columns; patches.first_tap += step) {
      const int64_t taps = std::min(step, weights.columns - patches.first_tap);
      const Tile a = a_.acquire(plan_.dtype, sums.rows, taps);
      core_.load(a, weights.part(0, patches.first_tap, sums.rows, taps));
      const Tile b = b_.acquire(plan_.dtype, taps, sums.columns);
      core_.load_patches(b, pixels, patches);
      b_.publish();
      core_.matmul(sums, a, b, {.accumulate = std::exchange(started_, true)});
      a_.release();
      b_.release();
    }
    weights_.release();
    images_.release();
  }

  npu::Core& core_;
  const Launch& launch_;
  const Convolution& conv_;
  const ConvPlan& plan_;
  Ring weights_;
  Ring images_;
  Ring bias_;
  Ring a_;
  Ring b_;
  Ring sums_;
  bool started_ = false;  // whether the sums hold anything yet
};

}  // namespace

void kernel(const Launch& launch) {
  if (launch.output.size() == 0) return;
  const Convolution conv(launch.signature);
  const ConvPlan plan(launch, conv);
  const BoxGrid tiles = conv.tiles(plan.filters, plan.positions);
  const auto cores = static_cast<int>(std::min<int64_t>(
      launch.tiling.core_limit(launch.device.chip(), npu::Unit::kCube), tiles.size()));
  launch.device.launch(npu::Unit::kCube, cores, [&](npu::Core& core) {
    ConvCore unit(core, launch, conv, plan);
    for (int64_t i = core.id(); i < tiles.size(); i += cores) unit.compute(tiles[i]);
  });
}

}  // namespace optest::matmul::conv
