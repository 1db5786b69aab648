#include "optest/op/operator.h"

#include <algorithm>

#include "optest/base/text.h"

namespace optest {
namespace {

double bytes_of(const TensorSpec& spec) {
  return static_cast<double>(spec.size()) * static_cast<double>(size_of(spec.dtype));
}

}  // namespace

Work Work::touching_all(const Signature& signature, double operations) {
  Work work{bytes_of(signature.output), operations};
  for (const std::optional<TensorSpec>& input : signature.inputs) {
    if (input) work.bytes += bytes_of(*input);
  }
  return work;
}

const Parameter& Operator::parameter(size_t input) const {
  return inputs.at(std::min(input, inputs.size() - 1));
}

std::string Operator::input_name(size_t input) const {
  const Parameter& named = parameter(input);
  return named.variadic ? fmt::format("{}{}", named.name, input) : named.name;
}

DType Operator::usual_type(size_t input, DType data_type) const {
  const Parameter& given = parameter(input);
  return given.dtypes.empty() || given.usually_data_type ? data_type : given.dtypes.front();
}

bool Operator::has_attribute(std::string_view attribute_name) const {
  return std::ranges::count(attributes, attribute_name, &AttributeSpec::name) > 0;
}

const AttributeSpec& Operator::attribute(std::string_view attribute_name) const {
  std::vector<std::string> known;
  for (const AttributeSpec& spec : attributes) {
    if (spec.name == attribute_name) return spec;
    known.push_back(spec.name);
  }
  throw Error("{}: {}", name, unknown_name("attribute", attribute_name, known));
}

std::string Operator::signature_text() const {
  std::vector<std::string> operands;
  operands.reserve(inputs.size());
  for (const Parameter& input : inputs) {
    operands.push_back(input.name + (input.optional ? "?" : "") + (input.variadic ? "..." : ""));
  }
  std::vector<std::string> settings;
  for (const AttributeSpec& spec : attributes) {
    settings.push_back(spec.name + (spec.derive_default ? "?" : ""));
    if (spec.default_text) settings.back() += "=" + *spec.default_text;
  }
  return fmt::format("{}({}{}{})", name, join(operands, ", "), settings.empty() ? "" : "; ",
                     join(settings, ", "));
}

Pattern usual_data(const Signature& signature, size_t input) {
  const Operator& op = *signature.op;
  return op.usual_data ? op.usual_data(signature, input)
                       : Pattern::ordinary(signature.input(input).dtype);
}

Tensor run_baseline(const Call& call) {
  const Operator& op = *call.signature.op;
  Tensor output = Tensor::empty(call.output().dtype, call.output().shape);
  if (op.baseline && is_float(output.dtype())) {
    op.baseline(call, output);
  } else {
    const Contract contract;
    write_reference(op.reference(call, contract), output);
  }
  return output;
}

Work work_of(const Signature& signature) {
  if (signature.op->work) return signature.op->work(signature);
  return Work::touching_all(signature, static_cast<double>(signature.output.size()));
}

Box valid_box(const Signature& signature) {
  const Operator& op = *signature.op;
  return op.valid_box ? op.valid_box(signature) : Box::whole(signature.output.shape);
}

Limit limit_of(const Signature& signature, const Contract& contract) {
  return Limit::resolve(signature.op->rule(signature), contract, signature.op->name,
                        signature.data_type(), signature.output.dtype);
}

size_t Operator::required_inputs() const {
  return std::ranges::count(inputs, false, &Parameter::optional);
}

}  // namespace optest
