// Operators that move elements as a tensor of indices says.

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "optest/ops/transform/built_in.h"
#include "optest/ops/transform/indexing_kernels.h"
#include "optest/ops/transform/probes.h"
#include "optest/ops/transform/transform.h"

namespace optest::transform {
namespace {

const Parameter kIndex{"index", {DType::kInt64, DType::kInt32}};
const AttributeSpec kAxis{"axis", AttributeKind::kInt, "0"};

int64_t axis_of(const Signature& signature) {
  return normalise_axis(signature.attributes.integer("axis"), signature.input(0).rank());
}

int64_t length_of(const Signature& signature) {
  return signature.input(0).shape[axis_of(signature)];
}

int64_t wrapped(int64_t index, int64_t length) { return index < 0 ? index + length : index; }

void require_indices_in_range(const Call& call) {
  const Tensor& index = call.inputs[1];
  const int64_t length = length_of(call.signature);
  std::array<int64_t, kBlockSize> block;
  for (int64_t first = 0; first < index.size(); first += kBlockSize) {
    const std::span values(block.data(), std::min(kBlockSize, index.size() - first));
    index.read(first, values);
    for (const int64_t value : values) {
      if (value < -length || value >= length) {
        throw Refusal(Cause::kIndex, "index {} is out of range for an axis of {}", value, length);
      }
    }
  }
}

// As torch.gather and torch.scatter ask: on every other axis, the index is no longer than x.
void require_index_within(const Signature& signature, size_t input, int64_t free_axis) {
  const Dims& index = signature.input(1).shape;
  const Dims& other = signature.input(input).shape;
  bool fits = index.size() == other.size();
  for (int64_t axis = 0; fits && axis < std::ssize(index); ++axis) {
    fits = axis == free_axis || index[axis] <= other[axis];
  }
  if (!fits) {
    throw Refusal(Cause::kShape, "an index of {} does not fit {}, of {}", shape_text(index),
                  signature.op->input_name(input), shape_text(other));
  }
}

Pattern any_index(const Signature& signature, size_t input) {
  if (input != 1) return Pattern::ordinary(signature.data_type());
  return Pattern::uniform(-length_of(signature), length_of(signature));
}

// Output element i is x at offset base[i] + index[i] * the stride of the axis.
Reference picked_reference(const Call& call, const Layout& base, const Tensor& index) {
  return flat_reference(
      call.output().shape, [&call, base, index](int64_t first, int64_t end, ReferenceSink& sink) {
        const Tensor& x = call.inputs[0];
        const int64_t stride = x.layout().strides[axis_of(call.signature)];
        const int64_t length = length_of(call.signature);
        const int64_t bytes = size_of(x.dtype());
        const Tensor picked = Tensor::empty(x.dtype(), {end - first});
        std::vector<int64_t> indices(picked.size());
        index.read(first, indices);
        RunCursor cursor(base, first);
        int64_t i = 0;
        cursor.advance(picked.size(), [&](int64_t start, int64_t count) {
          for (int64_t step = 0; step < count; ++step, ++i) {
            const int64_t offset =
                start + step * cursor.stride() + wrapped(indices[i], length) * stride;
            std::memcpy(picked.data() + i * bytes, x.storage()->data() + offset * bytes, bytes);
          }
        });
        expect_copy(sink, first, picked, 0, picked.size());
      });
}

const bool kGather = add_with_narrow_types({
    .name = "gather",
    .inputs = {{"x"}, kIndex},
    .attributes = {kAxis},
    .infer =
        [](const Signature& signature) {
          require_index_within(signature, 0, axis_of(signature));
          return TensorSpec{signature.input(0).dtype, signature.input(1).shape};
        },
    .reference =
        [](const Call& call, const Contract&) {
          Layout base = call.inputs[0].layout();
          base.shape = call.output().shape;
          base.strides[axis_of(call.signature)] = 0;
          return picked_reference(call, base, call.inputs[1]);
        },
    .kernel = [](const Launch& launch) { gather_kernel(launch, axis_of(launch.signature)); },
    .check_values = require_indices_in_range,
    .usual_data = any_index,
    .work = reading_the_output,
    .probes = probe_gather,
});

// `dims` with its entry at `axis` replaced by several.
Dims spliced(Dims dims, int64_t axis, const Dims& entries) {
  dims.insert(dims.erase(dims.begin() + axis), entries.begin(), entries.end());
  return dims;
}

const bool kIndexSelect = add_with_narrow_types({
    .name = "index_select",
    .inputs = {{"x"}, kIndex},
    .attributes = {kAxis},
    .infer =
        [](const Signature& signature) {
          const TensorSpec& x = signature.input(0);
          return TensorSpec{x.dtype,
                            spliced(x.shape, axis_of(signature), signature.input(1).shape)};
        },
    .reference =
        [](const Call& call, const Contract&) {
          const Layout& x = call.inputs[0].layout();
          const Layout& index = call.inputs[1].layout();
          const int64_t axis = axis_of(call.signature);
          const Dims& shape = call.output().shape;
          return picked_reference(
              call, {shape, spliced(x.strides, axis, Dims(index.rank(), 0)), x.offset},
              call.inputs[1].with_layout(
                  {shape, spliced(Dims(x.rank(), 0), axis, index.strides), index.offset}));
        },
    .kernel = [](const Launch& launch) { index_select_kernel(launch, axis_of(launch.signature)); },
    .check_values = require_indices_in_range,
    .usual_data = any_index,
    .work = reading_the_output,
    .probes = probe_index_select,
});

void require_distinct_targets(const Call& call) {
  require_indices_in_range(call);
  if (call.inputs[1].size() == 0) return;
  const Tensor index =
      call.inputs[1].permute(move_to_end(call.output().rank(), {axis_of(call.signature)}));
  std::vector<int64_t> line(index.shape().back());
  for (int64_t first = 0; first < index.size(); first += std::ssize(line)) {
    index.read(first, line);
    for (int64_t& target : line) target = wrapped(target, length_of(call.signature));
    std::ranges::sort(line);
    if (const auto twice = std::ranges::adjacent_find(line); twice != line.end()) {
      throw Refusal(Cause::kIndex, "the target {} is repeated along the axis", *twice);
    }
  }
}

// A part is a box of whole lines along the axis, copied from x and then overwritten.
Reference scatter_reference(const Call& call, const Contract& /*contract*/) {
  const int64_t axis = axis_of(call.signature);
  Dims across = call.output().shape;
  across[axis] = 1;
  Dims extents =
      npu::fill_extents(across, std::max<int64_t>(kPartSize / (length_of(call.signature) + 1), 1));
  extents[axis] = length_of(call.signature);
  const BoxGrid parts(Box::whole(call.output().shape), extents);
  return {parts.size(), [&call, parts, axis](int64_t part, ReferenceSink& sink) {
            const Box box = parts[part];
            const Tensor lines = call.inputs[0].window(box).clone();
            Box picks{box.starts, call.inputs[1].shape()};
            for (int64_t a = 0; a < std::ssize(picks.shape); ++a) {
              if (a == axis) continue;
              picks.shape[a] = std::clamp<int64_t>(picks.shape[a] - box.starts[a], 0, box.shape[a]);
            }
            const std::vector<int64_t> targets = call.inputs[1].window(picks).to_integers();
            const Tensor source = call.inputs[2].window(picks).clone();
            const int64_t bytes = size_of(lines.dtype());
            for (int64_t i = 0; i < std::ssize(targets); ++i) {
              Dims at = unravel(i, picks.shape);
              at[axis] = wrapped(targets[i], box.shape[axis]);
              const int64_t offset = lines.layout().window({at, {}}).offset;
              std::memcpy(lines.data() + offset * bytes, source.data() + i * bytes, bytes);
            }
            sink.enter(Region::of(box));
            expect_copy(sink, 0, lines, 0, lines.size());
          }};
}

const bool kScatter = add_with_narrow_types({
    .name = "scatter",
    .inputs = {{"x"}, kIndex, {"source"}},
    .attributes = {kAxis},
    .infer =
        [](const Signature& signature) {
          require_index_within(signature, 0, axis_of(signature));
          require_index_within(signature, 2, -1);
          return signature.input(0);
        },
    .reference = scatter_reference,
    .kernel = [](const Launch& launch) { scatter_kernel(launch, axis_of(launch.signature)); },
    .check_values = require_distinct_targets,
    .usual_data =
        [](const Signature& signature, size_t input) {
          if (input != 1) return Pattern::ordinary(signature.data_type());
          return Pattern{Pattern::Kind::kDistinct,
                         {axis_of(signature), std::max<int64_t>(length_of(signature), 1)}};
        },
    .may_run_in_place = true,
    .probes = probe_scatter,
});

}  // namespace
}  // namespace optest::transform
