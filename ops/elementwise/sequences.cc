// full and arange, which have no inputs.

#include <algorithm>
#include <array>
#include <cstring>

#include "optest/npu/expressions.h"
#include "optest/op/registry.h"
#include "optest/ops/common/attributes.h"
#include "optest/ops/common/moves.h"
#include "optest/tensor/convert.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

void probe_full(Probes& probes) {
  const auto add = [&](const Dims& shape, const Number& value) -> Probe& {
    return probes.add({.attributes = {{"shape", shape_text(shape)}, {"value", value.text()}}});
  };
  const Number usual =
      is_float(probes.dtype) ? Number(0.1) : Number(probes.dtype == DType::kBool ? 1 : 93);
  add(kRoundShape, usual);
  add(kRaggedShape, usual).vary_placement = true;
  for (const Dims& shape : probes.any_shapes()) add(shape, usual);
  for (const Number& value : edge_values(probes.dtype)) add(kRaggedShape, value);
}

const bool kFull = register_operator({
    .name = "full",
    .family = "elementwise",
    .attributes = {shape_attribute(), {"value", AttributeKind::kNumber}, dtype_attribute()},
    .dtypes = float_types() + integer_types() + DTypes{DType::kBool},
    .infer =
        [](const Signature& signature) {
          require_value_fits(signature, signature.attributes.dtype("dtype"));
          return spec_from_attributes(signature);
        },
    .reference =
        [](const Call& call, const Contract&) {
          const Tensor element = value_attribute(call);
          const Dims& shape = call.output().shape;
          return copied_reference({{Box::whole(shape), element.broadcast_to(shape)}});
        },
    .rule = [](const Signature&) { return Rule::moved(); },
    .kernel =
        [](const Launch& launch) {
          fill_window(launch.device, launch.output, launch.attributes().number("value"),
                      launch.tiling);
        },
    .probes = probe_full,
    .traits = {.elementwise = true},
});

TensorSpec infer_arange(const Signature& signature) {
  const int64_t start = signature.attributes.integer("start");
  const int64_t stop = signature.attributes.integer("stop");
  const int64_t step = signature.attributes.integer("step");
  if (step == 0) throw Refusal(Cause::kAttribute, "step can't be 0");
  const bool rises = step > 0;
  if (rises ? start >= stop : start <= stop) return {signature.attributes.dtype("dtype"), {0}};
  // As unsigned numbers, the distance and the stride can't overflow.
  const uint64_t distance = rises ? wrapping_sub(stop, start) : wrapping_sub(start, stop);
  const uint64_t stride = rises ? step : wrapping_sub(0, step);
  const uint64_t count = (distance - 1) / stride + 1;
  if (count > INT64_MAX) throw Refusal(Cause::kAttribute, "{} elements are too many", count);
  return {signature.attributes.dtype("dtype"), {static_cast<int64_t>(count)}};
}

Reference arange_reference(const Call& call, const Contract& /*contract*/) {
  return flat_reference(
      call.output().shape, [&call](int64_t begin, int64_t end, ReferenceSink& sink) {
        const DType dtype = call.output().dtype;
        const int64_t start = call.attributes().integer("start");
        const int64_t step = call.attributes().integer("step");
        std::array<int64_t, kBlockSize> integers;
        std::array<double, kBlockSize> reals;
        for (int64_t first = begin; first < end; first += kBlockSize) {
          const int64_t count = std::min(kBlockSize, end - first);
          for (int64_t i = 0; i < count; ++i) {
            const int64_t value = wrapping_add(start, wrapping_mul(first + i, step));
            if (is_float(dtype)) {
              reals[i] = round_integer_to(dtype, value, DType::kInt64, Rounding::kNearestEven);
            } else {
              integers[i] = wrap_to(dtype, value);
            }
          }
          if (is_float(dtype)) {
            sink.expect({first, std::span(reals.data(), count)});
          } else {
            sink.expect_integers(first, std::span(integers.data(), count));
          }
        }
      });
}

void arange_kernel(const Launch& launch) {
  const int64_t start = launch.attributes().integer("start");
  const int64_t step = launch.attributes().integer("step");
  const bool small =
      Number(start).fits(DType::kInt32) && launch.attributes().number("stop").fits(DType::kInt32);
  const npu::Global& output = launch.output;
  for_each_tile(
      launch.device, {output.shape()}, launch.tiling, [&](npu::Lanes& lanes, const Box& box) {
        const npu::Value lane =
            convert(positions(lanes, box.shape, {1}), small ? DType::kInt32 : DType::kInt64);
        lanes.store(output.window(box),
                    lane * step + wrapping_add(start, wrapping_mul(box.starts[0], step)));
      });
}

void probe_arange(Probes& probes) {
  const auto add = [&](int64_t start, int64_t count, int64_t step, int64_t short_by = 0) {
    const int64_t stop = start + count * step - short_by;
    if (!Number(start).fits(probes.dtype) || !Number(stop - step).fits(probes.dtype)) return;
    probes.add({.attributes = {{"start", std::to_string(start)},
                               {"stop", std::to_string(stop)},
                               {"step", std::to_string(step)}}});
  };
  for (const int64_t count : Dims{64, 1, 7, 0, 127, 257, 8193, kLongLength}) add(0, count, 1);
  for (const int64_t count : probes.lengths()) add(0, count, 1);
  add(3, 17, 7, 6);
  add(120, 17, -7, -6);
  add(5, -3, 1);
  add(-50, 173, 3);
  add(-100, 67, 3);
  add(3000, 1025, -5);
  add(30000, 8193, -7, -2);
  // Where a narrower type that a kernel might count in runs out of bits.
  for (const int bits : {8, 11, 15, 24, 31, 53}) {
    if (!is_float(probes.dtype) || bits < format_of(probes.dtype).max_exponent) {
      const int64_t edge = int64_t{1} << bits;
      add(edge - 80, 173, 1);
      add(edge + 240, 173, -3);
      add(240 - edge, 173, -3);
      add(0, 173, edge / 64 + 1);
    }
  }
}

const bool kArange = register_operator({
    .name = "arange",
    .family = "elementwise",
    .attributes = {{"start", AttributeKind::kInt},
                   {"stop", AttributeKind::kInt},
                   {"step", AttributeKind::kInt},
                   dtype_attribute()},
    .dtypes = float_types() + integer_types(),
    .infer = infer_arange,
    .reference = arange_reference,
    .rule = [](const Signature&) { return Rule::exact(); },
    .kernel = arange_kernel,
    .probes = probe_arange,
    .traits = {.elementwise = true},
});

}  // namespace
}  // namespace optest
