#include "optest/op/call.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "optest/base/text.h"
#include "optest/op/operator.h"
#include "optest/tensor/limits.h"

namespace optest {
namespace {

void check_input_count(const Operator& op, const std::vector<std::optional<TensorSpec>>& inputs) {
  const bool variadic = !op.inputs.empty() && op.inputs.back().variadic;
  const size_t most = variadic ? kMaxInputs : op.inputs.size();
  if (inputs.size() > most) {
    throw Refusal(Cause::kInputs, "{} takes at most {} inputs, not {}", op.name, most,
                  inputs.size());
  }
  for (size_t i = 0; i < std::max(inputs.size(), op.inputs.size()); ++i) {
    if ((i >= inputs.size() || !inputs[i]) && !op.parameter(i).optional) {
      throw Refusal(Cause::kInputs, "{} needs its input {}", op.name, op.input_name(i));
    }
  }
}

void require_type(const Operator& op, const std::string& what, DType dtype, const DTypes& allowed) {
  if (std::ranges::count(allowed, dtype) > 0) return;
  std::vector<std::string> names;
  for (const DType known : allowed) names.emplace_back(name_of(known));
  throw Refusal(Cause::kDType, "{} does not take {} for {}; it takes {}", op.name, name_of(dtype),
                what, join(names, ", "));
}

void check_types(const Signature& signature) {
  const Operator& op = *signature.op;
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    if (!signature.has_input(i)) continue;
    const TensorSpec& input = signature.input(i);
    const DTypes& own = op.parameter(i).dtypes;
    require_type(op, op.input_name(i), input.dtype, own.empty() ? op.dtypes : own);
    if (own.empty() && input.dtype != signature.data_type()) {
      throw Refusal(Cause::kDType, "{} needs data of one type, not {} and {}", op.name,
                    name_of(signature.data_type()), name_of(input.dtype));
    }
    if (input.rank() > kMaxRank) {
      throw Refusal(Cause::kShape, "{} has rank {}; the limit is {}", op.input_name(i),
                    input.rank(), kMaxRank);
    }
    require_legal_shape(input.shape);
  }
}

TensorSpec infer_one(const Signature& signature, size_t index) {
  const Operator& op = *signature.op;
  if (op.outputs.empty()) return op.infer(signature);
  const Output& output = op.outputs[index];
  return output.writes && !output.infer ? signature.input(*output.writes) : output.infer(signature);
}

void require_legal_output(const TensorSpec& output) {
  if (output.rank() > kMaxRank || std::ranges::any_of(output.shape, [](auto n) { return n < 0; })) {
    throw Refusal(Cause::kShape, "{} is no shape: extents can't be negative, nor the rank above {}",
                  shape_text(output.shape), kMaxRank);
  }
  require_legal_shape(output.shape);
}

}  // namespace

const TensorSpec& Signature::input(size_t index) const {
  const std::optional<TensorSpec>& spec = inputs.at(index);
  if (!spec) throw std::logic_error("an absent input was used");
  return *spec;
}

DType Signature::data_type() const {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (has_input(i) && op->parameter(i).dtypes.empty()) return input(i).dtype;
  }
  return output_at(0).dtype;
}

bool Signature::has_output(size_t index) const {
  return outputs.empty() ? index == 0 : index < outputs.size() && outputs[index].has_value();
}

const TensorSpec& Signature::output_at(size_t index) const {
  if (index == output_index) return output;
  const std::optional<TensorSpec>& spec = outputs.at(index);
  if (!spec) throw std::logic_error("an absent output was used");
  return *spec;
}

std::vector<size_t> Signature::present_outputs() const {
  std::vector<size_t> indices;
  for (size_t i = 0; i < output_count(); ++i) {
    if (has_output(i)) indices.push_back(i);
  }
  return indices;
}

Signature Signature::for_output(size_t index) const {
  Signature view = *this;
  view.output = output_at(index);
  view.output_index = index;
  return view;
}

Signature describe_call(const Operator& op, std::vector<std::optional<TensorSpec>> inputs,
                        const AttributeTexts& attributes) {
  for (const auto& [name, text] : attributes) op.attribute(name);
  check_input_count(op, inputs);
  inputs.resize(std::max(inputs.size(), op.inputs.size()));
  Signature signature{&op, std::move(inputs)};
  for (const AttributeSpec& spec : op.attributes) {
    const auto given = attributes.find(spec.name);
    if (given == attributes.end() && spec.required()) {
      throw Refusal(Cause::kAttribute, "{} needs the attribute {}", op.name, spec.name);
    }
    std::string text = spec.default_text.value_or("");
    if (given != attributes.end()) {
      text = given->second;
    } else if (spec.derive_default) {
      text = spec.derive_default(signature);
    }
    signature.attributes.set(spec.name, spec.parse(text));
  }
  return signature;
}

TensorSpec infer_output(const Signature& signature) {
  check_types(signature);
  TensorSpec output = infer_one(signature, 0);
  const Operator& op = *signature.op;
  if (op.inputs.empty()) require_type(op, "its output", output.dtype, op.dtypes);
  require_legal_output(output);
  return output;
}

void infer_outputs(Signature& signature, const std::vector<size_t>& absent) {
  const Operator& op = *signature.op;
  for (const size_t index : absent) {
    if (index == 0 || !op.outputs.at(index).optional) {
      throw Refusal(Cause::kInputs, "the output {} of {} can't be left out", op.output_name(index),
                    op.name);
    }
  }
  signature.output = infer_output(signature);
  signature.output_index = 0;
  signature.outputs.assign(op.outputs.size(), std::nullopt);
  for (size_t i = 0; i < op.outputs.size(); ++i) {
    if (std::ranges::count(absent, i) > 0) continue;
    const TensorSpec spec = i == 0 ? signature.output : infer_one(signature, i);
    require_legal_output(spec);
    signature.outputs[i] = spec;
  }
}

Call make_call(const Operator& op, std::vector<Tensor> inputs, const AttributeTexts& attributes) {
  std::vector<std::optional<TensorSpec>> specs;
  specs.reserve(inputs.size());
  for (const Tensor& input : inputs) {
    specs.push_back(input.present() ? std::optional(input.spec()) : std::nullopt);
  }
  Call call{describe_call(op, std::move(specs), attributes), std::move(inputs)};
  call.inputs.resize(call.signature.inputs.size());
  infer_outputs(call.signature);
  if (op.check_values) op.check_values(call);
  return call;
}

int64_t normalise_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    throw Refusal(Cause::kAxis, "axis {} is out of range for rank {}", axis, rank);
  }
  return axis < 0 ? axis + count : axis;
}

}  // namespace optest
