#include "optest/ops/reduce/reduce.h"

#include <algorithm>
#include <memory>
#include <numeric>

#include "optest/op/registry.h"
#include "optest/ops/common/moves.h"
#include "optest/ops/common/requirements.h"
#include "optest/ops/reduce/evaluate.h"
#include "optest/ops/reduce/probes.h"

namespace optest::reduce {
namespace {

void require_elements(const Signature& signature, const Dims& axes) {
  if (element_count(select(signature.input(0).shape, axes)) > 0) return;
  throw Refusal(Cause::kShape, "{} has no result for an empty axis", signature.op->name);
}

DType index_type(const Signature& signature, const Dims& axes) {
  if (!signature.op->has_attribute("index_dtype")) return DType::kInt64;
  const DType dtype = require_type_among(signature, "index_dtype", {DType::kInt64, DType::kInt32});
  const int64_t length = element_count(select(signature.input(0).shape, axes));
  if (std::cmp_greater(length - 1, integer_max(dtype))) {
    throw Refusal(Cause::kAttribute, "index_dtype={} can't count an axis of {}", name_of(dtype),
                  length);
  }
  return dtype;
}

TensorSpec infer_reduction(const Reduction& reduction, const Signature& signature) {
  const Dims axes = reduced_axes(signature);
  if (!reduction.of_nothing) require_elements(signature, axes);
  TensorSpec output = signature.input(0);
  if (reduction.gives_index) output.dtype = index_type(signature, axes);
  for (const int64_t axis : axes) output.shape[axis] = -1;
  if (signature.attributes.flag("keepdims")) {
    std::ranges::replace(output.shape, -1, 1);
  } else {
    std::erase(output.shape, -1);
  }
  return output;
}

TensorSpec infer_line_map(const Signature& signature) {
  const TensorSpec& x = signature.input(0);
  const Dims axes = reduced_axes(signature);
  require_elements(signature, axes);
  const Dims line = select(x.shape, axes);
  for (size_t i = 1; i < signature.inputs.size(); ++i) require_shape(signature, i, line);
  if (signature.op->has_attribute("eps")) require_not_negative(signature, "eps");
  return x;
}

Work one_operation_per_input(const Signature& signature) {
  return Work::touching_all(signature, static_cast<double>(signature.input(0).size()));
}

void launch_reduction(const Reduction& reduction, const Launch& launch) {
  if (launch.inputs[0].size() == 0) {
    fill_window(launch.device, launch.output, reduction.of_nothing.value_or(0),
                without_axes(launch.tiling));
    return;
  }
  launch_lines(
      launch, reduced_axes(launch.signature), true,
      [&](LineTiles& lines) { lines.store(reduction.kernel(lines)); }, reduction.combine);
}

}  // namespace

float plain_sum(std::span<const float> terms) {
  return std::accumulate(terms.begin(), terms.end(), 0.0F);
}

bool add_reduction(const Reduction& reduction) {
  const auto shared = std::make_shared<const Reduction>(reduction);
  Operator op{
      .name = reduction.name,
      .family = "reduce",
      .inputs = {{"x"}},
      .attributes = {{"axis", reduction.gives_index ? AttributeKind::kInt : AttributeKind::kAxes,
                      "-1"},
                     {"keepdims", AttributeKind::kBool, "false"}},
      .dtypes = reduction.dtypes,
      .infer = [shared](const Signature& s) { return infer_reduction(*shared, s); },
      .reference = [shared](
                       const Call& call,
                       const Contract& contract) { return reference_of(*shared, call, contract); },
      .rule = [shared](const Signature&) { return shared->rule; },
      .kernel = [shared](const Launch& launch) { launch_reduction(*shared, launch); },
      .usual_data =
          [shared](const Signature& signature, size_t) {
            const DType dtype = signature.data_type();
            if (!is_float(dtype) || !shared->data) return Pattern::ordinary(dtype);
            return shared->data(
                element_count(select(signature.input(0).shape, reduced_axes(signature))));
          },
      .work = one_operation_per_input,
      .probes = [shared](Probes& probes) { probe_lines(probes, shared->probing); },
      .traits = {.reduces = true},
  };
  for (const AttributeSpec& spec : reduction.more_attributes) op.attributes.push_back(spec);
  if (reduction.baseline) {
    op.baseline = [shared](const Call& call, const Tensor& output) {
      run_baseline(shared->baseline, call, output, true);
    };
  }
  return register_operator(std::move(op));
}

bool add_line_map(const LineMap& map) { return register_operator(operator_of(map)); }

Operator operator_of(const LineMap& map) {
  const auto shared = std::make_shared<const LineMap>(map);
  Operator op{
      .name = map.name,
      .family = "reduce",
      .inputs = map.inputs,
      .attributes = map.attributes,
      .dtypes = float_types(),
      .infer = infer_line_map,
      .reference = [shared](
                       const Call& call,
                       const Contract& contract) { return reference_of(*shared, call, contract); },
      .rule = [shared](const Signature&) { return shared->rule; },
      .kernel =
          [shared](const Launch& launch) {
            launch_lines(launch, reduced_axes(launch.signature), false, shared->kernel,
                         std::nullopt);
          },
      .work = one_operation_per_input,
      .may_run_in_place = true,
      .probes = [shared](Probes& probes) { probe_lines(probes, shared->probing); },
      .traits = {.reduces = true},
  };
  if (map.baseline) {
    op.baseline = [shared](const Call& call, const Tensor& output) {
      run_baseline(shared->baseline, call, output, false);
    };
  }
  return op;
}

}  // namespace optest::reduce
