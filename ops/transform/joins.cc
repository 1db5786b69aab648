// Operators that put their output together from pieces.

#include <algorithm>
#include <vector>

#include "optest/ops/common/attributes.h"
#include "optest/ops/common/moves.h"
#include "optest/ops/transform/built_in.h"
#include "optest/ops/transform/probes.h"
#include "optest/ops/transform/transform.h"

namespace optest::transform {
namespace {

// `inside` at its box, and around it `outside`, which has the output's shape.
Reference inset_reference(const Box& box, const Tensor& inside, const Tensor& outside) {
  std::vector<CopiedRegion> regions = {{box, inside}};
  Box rest = Box::whole(outside.shape());
  for (size_t axis = 0; axis < outside.rank(); ++axis) {
    Box before = rest;
    before.shape[axis] = box.starts[axis];
    Box after = rest;
    after.starts[axis] = box.starts[axis] + box.shape[axis];
    after.shape[axis] -= after.starts[axis];
    regions.push_back({before, outside.window(before)});
    regions.push_back({after, outside.window(after)});
    rest.starts[axis] = box.starts[axis];
    rest.shape[axis] = box.shape[axis];
  }
  return copied_reference(std::move(regions));
}

// Where the first input goes, given the attribute that holds its offsets.
Box placed_box(const Signature& signature, std::string_view offsets) {
  return {per_axis(signature, offsets), signature.input(0).shape};
}

TensorSpec infer_assemble(const Signature& signature) {
  const TensorSpec& destination = signature.input(1);
  const Box box = placed_box(signature, "offsets");
  bool fits = box.shape.size() == destination.rank();
  for (size_t axis = 0; fits && axis < destination.rank(); ++axis) {
    fits = box.starts[axis] >= 0 && box.starts[axis] <= destination.shape[axis] - box.shape[axis];
  }
  if (!fits) {
    throw Refusal(Cause::kShape, "a tile of {} at [{}] does not fit in {}", shape_text(box.shape),
                  list_text(box.starts), shape_text(destination.shape));
  }
  return destination;
}

const bool kAssemble = add_with_narrow_types({
    .name = "assemble",
    .inputs = {{"tile"}, {"destination"}},
    .attributes = {{"offsets", AttributeKind::kInts}},
    .infer = infer_assemble,
    .reference =
        [](const Call& call, const Contract&) {
          return inset_reference(placed_box(call.signature, "offsets"), call.inputs[0],
                                 call.inputs[1]);
        },
    .kernel =
        [](const Launch& launch) {
          copy_window(launch.device, launch.output, launch.inputs[1], launch.tiling);
          copy_window(launch.device, launch.output.window(placed_box(launch.signature, "offsets")),
                      launch.inputs[0], launch.tiling);
        },
    .work = reading_the_output,
    .probes = probe_assemble,
});

TensorSpec infer_pad(const Signature& signature) {
  TensorSpec output = signature.input(0);
  require_value_fits(signature, output.dtype);
  for (const char* side : {"before", "after"}) {
    const Dims widths = per_axis(signature, side);
    for (size_t axis = 0; axis < output.rank(); ++axis) {
      if (widths[axis] < 0) {
        throw Refusal(Cause::kAttribute, "{}={} can't be negative", side, list_text(widths));
      }
      output.shape[axis] = checked_add(output.shape[axis], widths[axis]);
    }
  }
  return output;
}

const bool kPad = add_with_narrow_types({
    .name = "pad",
    .inputs = {{"x"}},
    .attributes = {{"before", AttributeKind::kInts},
                   {"after", AttributeKind::kInts},
                   {"value", AttributeKind::kNumber, "0"}},
    .infer = infer_pad,
    .reference =
        [](const Call& call, const Contract&) {
          const Tensor value = value_attribute(call);
          return inset_reference(placed_box(call.signature, "before"), call.inputs[0],
                                 value.broadcast_to(call.output().shape));
        },
    .kernel =
        [](const Launch& launch) {
          fill_window(launch.device, launch.output, launch.attributes().number("value"),
                      launch.tiling);
          copy_window(launch.device, launch.output.window(placed_box(launch.signature, "before")),
                      launch.inputs[0], launch.tiling);
        },
    .probes = probe_pad,
});

// Where each input goes, and last an empty box at the output's far end.
std::vector<Box> concatenated_boxes(const Signature& signature) {
  const Dims& first = signature.input(0).shape;
  const int64_t axis = normalise_axis(signature.attributes.integer("axis"), first.size());
  std::vector<Box> boxes;
  Box next = Box::whole(first);
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    const Dims& shape = signature.input(i).shape;
    if (shape.size() == first.size()) next.shape[axis] = shape[axis];
    if (shape != next.shape) {
      throw Refusal(Cause::kShape, "{} and {} differ beyond axis {}", shape_text(first),
                    shape_text(shape), axis);
    }
    boxes.push_back(next);
    next.starts[axis] = checked_add(next.starts[axis], shape[axis]);
  }
  next.shape[axis] = 0;
  boxes.push_back(next);
  return boxes;
}

const bool kConcat = add_with_narrow_types({
    .name = "concat",
    .inputs = {{.name = "x", .variadic = true}},
    .attributes = {{"axis", AttributeKind::kInt, "0"}},
    .infer =
        [](const Signature& signature) {
          Box end = concatenated_boxes(signature).back();
          std::ranges::transform(end.starts, end.shape, end.shape.begin(), std::plus<>());
          return TensorSpec{signature.input(0).dtype, end.shape};
        },
    .reference =
        [](const Call& call, const Contract&) {
          const std::vector<Box> boxes = concatenated_boxes(call.signature);
          std::vector<CopiedRegion> regions;
          regions.reserve(call.inputs.size());
          for (size_t i = 0; i < call.inputs.size(); ++i) {
            regions.push_back({boxes[i], call.inputs[i]});
          }
          return copied_reference(std::move(regions));
        },
    .kernel =
        [](const Launch& launch) {
          const std::vector<Box> boxes = concatenated_boxes(launch.signature);
          for (size_t i = 0; i < launch.inputs.size(); ++i) {
            copy_window(launch.device, launch.output.window(boxes[i]), launch.inputs[i],
                        launch.tiling);
          }
        },
    .probes = probe_concat,
});

}  // namespace
}  // namespace optest::transform
