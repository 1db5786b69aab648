// Operators whose output is a strided view of their input.

#include <algorithm>
#include <functional>
#include <utility>

#include "optest/ops/common/attributes.h"
#include "optest/ops/common/moves.h"
#include "optest/ops/transform/built_in.h"
#include "optest/ops/transform/probes.h"
#include "optest/ops/transform/transform.h"

namespace optest::transform {
namespace {

// Where the output's elements lie in an input of this layout. Throws Refusal.
using View = std::function<Layout(const Signature&, const Layout&)>;

bool add_view(const char* name, std::vector<AttributeSpec> attributes, const View& view,
              void (*probes)(Probes&), std::function<Work(const Signature&)> work = {}) {
  return add_with_narrow_types({
      .name = name,
      .inputs = {{"x"}},
      .attributes = std::move(attributes),
      .infer =
          [view](const Signature& signature) {
            const TensorSpec& x = signature.input(0);
            return TensorSpec{x.dtype, view(signature, Layout::dense(x.shape)).shape};
          },
      .reference =
          [view](const Call& call, const Contract&) {
            const Tensor& x = call.inputs[0];
            return copied_reference({{Box::whole(call.output().shape),
                                      x.with_layout(view(call.signature, x.layout()))}});
          },
      .kernel =
          [view](const Launch& launch) {
            const npu::Global& x = launch.inputs[0];
            copy_window(launch.device, launch.output,
                        x.with_layout(view(launch.signature, x.layout())), launch.tiling);
          },
      .work = std::move(work),
      .probes = probes,
  });
}

Layout transposed(const Signature& signature, const Layout& x) {
  Dims perm = per_axis(signature, "perm");
  for (int64_t& axis : perm) axis = normalise_axis(axis, x.rank());
  if (!std::ranges::is_permutation(perm, identity_permutation(x.rank()))) {
    throw Refusal(Cause::kAxis, "perm={} names an axis twice", list_text(perm));
  }
  return x.permute(perm);
}

Layout broadcast(const Signature& signature, const Layout& x) {
  const Dims shape = signature.attributes.integers("shape");
  if (broadcast_shapes(x.shape, shape) != shape) {
    throw Refusal(Cause::kShape, "{} does not broadcast to {}", shape_text(x.shape),
                  shape_text(shape));
  }
  return x.broadcast_to(shape);
}

Layout sliced(const Signature& signature, const Layout& x) {
  const Dims starts = per_axis(signature, "starts");
  const Dims ends = per_axis(signature, "ends");
  const Dims steps = per_axis(signature, "steps");
  Layout part = x;
  for (size_t axis = 0; axis < x.rank(); ++axis) {
    if (steps[axis] == 0) throw Refusal(Cause::kAttribute, "a step can't be 0");
    const int64_t length = x.shape[axis];
    const int64_t step = std::clamp(steps[axis], -length - 1, length + 1);
    // As in Python: negative bounds count from the end, and all are clamped to the axis.
    const auto bound = [&](int64_t index) {
      if (index < 0) index += length;
      return step > 0 ? std::clamp<int64_t>(index, 0, length)
                      : std::clamp<int64_t>(index, -1, length - 1);
    };
    const int64_t start = bound(starts[axis]);
    const int64_t distance = step > 0 ? bound(ends[axis]) - start : start - bound(ends[axis]);
    part.shape[axis] = ceil_div(std::max<int64_t>(distance, 0), std::abs(step));
    part.offset += start * x.strides[axis];
    part.strides[axis] *= step;
  }
  return part;
}

const bool kTranspose =
    add_view("transpose", {{"perm", AttributeKind::kInts}}, transposed, probe_transpose);
const bool kBroadcastTo =
    add_view("broadcast_to", {shape_attribute()}, broadcast, probe_broadcast_to);
const bool kSlice = add_view("slice",
                             {{"starts", AttributeKind::kInts},
                              {"ends", AttributeKind::kInts},
                              {"steps", AttributeKind::kInts}},
                             sliced, probe_slice, reading_the_output);

// One extent may be -1, for whatever is left.
TensorSpec infer_reshape(const Signature& signature) {
  const TensorSpec& x = signature.input(0);
  const Dims asked = signature.attributes.integers("shape");
  Dims shape = asked;
  const auto open = std::ranges::find(shape, -1);
  if (open != shape.end()) *open = 1;
  const bool legal = std::ranges::all_of(shape, [](int64_t extent) { return extent >= 0; });
  if (legal && open != shape.end() && element_count(shape) > 0) {
    *open = x.size() / element_count(shape);
  }
  if (!legal || element_count(shape) != x.size()) {
    throw Refusal(Cause::kShape, "{} can't be reshaped to {}", shape_text(x.shape),
                  shape_text(asked));
  }
  return {x.dtype, shape};
}

void reshape_kernel(const Launch& launch) {
  npu::Global x = launch.inputs[0];
  if (!x.layout().is_dense()) {
    const npu::Global dense = launch.device.workspace(x.dtype(), x.shape());
    copy_window(launch.device, dense, x, without_axes(launch.tiling));
    x = dense;
  }
  const Dims& shape = launch.output.shape();
  copy_window(launch.device, launch.output,
              x.with_layout({shape, dense_strides(shape), x.layout().offset}), launch.tiling);
}

const bool kReshape = add_with_narrow_types({
    .name = "reshape",
    .inputs = {{"x"}},
    .attributes = {shape_attribute()},
    .infer = infer_reshape,
    .reference =
        [](const Call& call, const Contract&) {
          return copied_reference({{Box::whole(call.output().shape), call.inputs[0]}});
        },
    .kernel = reshape_kernel,
    .probes = probe_reshape,
});

// The part of x that a view holds: no more than its valid shape, and nothing past x's edge.
Box viewed_box(const Signature& signature) {
  const Dims& x = signature.input(0).shape;
  const Dims shape = per_axis(signature, "shape");
  Box box{per_axis(signature, "offsets"), per_axis(signature, "valid_shape")};
  for (size_t axis = 0; axis < x.size(); ++axis) {
    if (box.starts[axis] < 0 || box.starts[axis] > x[axis]) {
      throw Refusal(Cause::kAttribute, "offsets={} lie outside {}", list_text(box.starts),
                    shape_text(x));
    }
    if (box.shape[axis] < 0 || box.shape[axis] > shape[axis]) {
      throw Refusal(Cause::kShape, "the valid shape {} is not within the view's {}",
                    shape_text(box.shape), shape_text(shape));
    }
    box.shape[axis] = std::min(box.shape[axis], x[axis] - box.starts[axis]);
  }
  return box;
}

std::string all_that_is_there(const Signature& signature) {
  const Dims& x = signature.input(0).shape;
  const Dims offsets = per_axis(signature, "offsets");
  Dims valid = per_axis(signature, "shape");
  for (size_t axis = 0; axis < x.size(); ++axis) {
    valid[axis] = std::min(valid[axis], x[axis] - std::clamp<int64_t>(offsets[axis], 0, x[axis]));
  }
  return list_text(valid);
}

const bool kView = add_with_narrow_types({
    .name = "view",
    .inputs = {{"x"}},
    .attributes = {shape_attribute(),
                   {"offsets", AttributeKind::kInts},
                   {.name = "valid_shape",
                    .kind = AttributeKind::kInts,
                    .derive_default = all_that_is_there}},
    .infer =
        [](const Signature& signature) {
          viewed_box(signature);
          return TensorSpec{signature.input(0).dtype, signature.attributes.integers("shape")};
        },
    .reference =
        [](const Call& call, const Contract&) {
          const Box box = viewed_box(call.signature);
          return copied_reference({{Box::whole(box.shape), call.inputs[0].window(box)}});
        },
    .kernel =
        [](const Launch& launch) {
          const Box box = viewed_box(launch.signature);
          copy_window(launch.device, launch.output.window(Box::whole(box.shape)),
                      launch.inputs[0].window(box), launch.tiling);
        },
    .work = reading_the_output,
    .valid_box = [](const Signature& signature) { return Box::whole(viewed_box(signature).shape); },
    .probes = probe_view,
});

}  // namespace
}  // namespace optest::transform
