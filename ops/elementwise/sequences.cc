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
          const Tensor element = Tensor::empty(call.output().dtype, {});
          fill(element, Pattern::constant(call.attributes().number("value")), 0, 0);
          const Dims& shape = call.output().shape;
          return copied_reference({{Box::whole(shape), element.broadcast_to(shape)}});
        },
    .rule = [](const Signature&) { return Rule::moved(); },
    .kernel =
        [](const Launch& launch) {
          fill_window(launch.device, launch.output, launch.attributes().number("value"),
                      launch.tiling);
        },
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
  return {signature.attributes.dtype("dtype"), {static_cast<int64_t>((distance - 1) / stride + 1)}};
}

Reference arange_reference(const Call& call, const Contract& /*contract*/) {
  const int64_t size = call.output().size();
  return {ceil_div(size, kPartSize), [&call, size](int64_t part, ReferenceSink& sink) {
            const DType dtype = call.output().dtype;
            const int64_t start = call.attributes().integer("start");
            const int64_t step = call.attributes().integer("step");
            std::array<int64_t, kBlockSize> integers;
            std::array<double, kBlockSize> reals;
            sink.enter(Region::whole({size}));
            const int64_t end = std::min(size, (part + 1) * kPartSize);
            for (int64_t first = part * kPartSize; first < end; first += kBlockSize) {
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
          }};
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
});

}  // namespace
}  // namespace optest
