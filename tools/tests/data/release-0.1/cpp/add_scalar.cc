// y = x + value for a float32 matrix, with nothing taken care of: an explicit loop that cuts x into
// views, each view into tiles, and assembles the results into y.

#include "optest/npu/ring.h"
#include "optest/ops/elementwise/elementwise.h"

namespace optest {
namespace {

using npu::Pipe;

void add_scalar_kernel(const Launch& launch) {
  const npu::Global& x = launch.inputs[0];
  const npu::Tiling& tiling = launch.tiling;
  const Dims view_shape = npu::clip_extents(tiling.view, x.shape(), "view");
  const Dims tile_shape =
      npu::clip_extents(tiling.tile.empty() ? Dims{16, 256} : tiling.tile, view_shape, "tile");
  const int64_t tile_bytes = tile_shape[0] * npu::Tile::padded_pitch(x.dtype(), tile_shape[1]);
  const Number value = launch.attributes().number("value");

  const BoxGrid views(Box::whole(x.shape()), view_shape);
  const int cores = tiling.core_limit(launch.device.chip(), npu::Unit::kVector);
  launch.device.launch(npu::Unit::kVector, cores, [&](npu::Core& core) {
    // Two buffers each, so that one tile is copied while another is computed.
    npu::Ring inputs(core, npu::Space::kUb, tile_bytes, 2, Pipe::kCopyIn, Pipe::kVector);
    npu::Ring outputs(core, npu::Space::kUb, tile_bytes, 2, Pipe::kVector, Pipe::kCopyOut);
    for (int64_t v = core.id(); v < views.size(); v += cores) {
      // The last view on an axis is short: this box has its valid shape.
      const Box valid = views[v];
      const npu::Global view = x.window(valid);
      const npu::Global assembled = launch.output.window(valid);
      const BoxGrid tiles(Box::whole(valid.shape), tile_shape);
      for (int64_t t = 0; t < tiles.size(); ++t) {
        const Box tile = tiles[t];
        const npu::Tile in = inputs.acquire(x.dtype(), tile.shape[0], tile.shape[1]);
        core.copy_in(in, view.window(tile));
        inputs.publish();
        const npu::Tile out = outputs.acquire(x.dtype(), tile.shape[0], tile.shape[1]);
        core.vector(npu::Op::kAdd, out, {in, value});
        inputs.release();
        outputs.publish();
        core.copy_out(assembled.window(tile), out);
        outputs.release();
      }
    }
  });
}

const bool kAddScalar = elementwise::add({
    .name = "add_scalar",
    .attributes = {{"value", AttributeKind::kFloat}},
    .dtypes = {DType::kFloat32},
    .rule = Rule::correctly_rounded(),
    .reference =
        [](const elementwise::Block& block) {
          const double value = block.attributes().number("value").rounded_to(DType::kFloat32);
          for (size_t i = 0; i < block.size(); ++i) block.y[i] = block.a[i] + value;
        },
    .adjust =
        [](Operator& op) {
          op.kernel = add_scalar_kernel;
          op.infer = [](const Signature& signature) {
            if (signature.input(0).rank() != 2) throw Refusal(Cause::kShape, "x must be a matrix");
            return signature.input(0);
          };
        },
});

}  // namespace
}  // namespace optest
