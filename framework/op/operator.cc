#include "optest/op/operator.h"

#include <algorithm>

#include "optest/base/text.h"

namespace optest {
namespace {

double bytes_of(const TensorSpec& spec) {
  return static_cast<double>(spec.size()) * static_cast<double>(size_of(spec.dtype));
}

// A member of the output in view, which an operator with one output holds itself.
template <class Member>
const Member& of_output(const Signature& signature, Member Operator::* sole,
                        Member Output::* listed) {
  const Operator& op = *signature.op;
  return op.outputs.empty() ? op.*sole : op.outputs.at(signature.output_index).*listed;
}

}  // namespace

Work Work::touching_all(const Signature& signature, double operations) {
  Work work{0, operations};
  for (const size_t i : signature.present_outputs()) work.bytes += bytes_of(signature.output_at(i));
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

std::string Operator::output_name(size_t output) const {
  return outputs.empty() ? "output" : outputs.at(output).name;
}

std::optional<size_t> Operator::input_written_by(size_t output) const {
  return output < outputs.size() ? outputs[output].writes : std::nullopt;
}

std::optional<size_t> Operator::output_writing(size_t input) const {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].writes == input) return i;
  }
  return std::nullopt;
}

bool Operator::is_constrained(size_t input) const {
  const Parameter& given = parameter(input);
  if (given.role == Role::kIndex || given.derive) return true;
  // An operator that gives no roles is taken to check those inputs that have types of their own.
  return given.role == Role::kData && check_values && !given.dtypes.empty();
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
  for (size_t i = 0; i < inputs.size(); ++i) {
    const Parameter& input = inputs[i];
    operands.push_back(input.name + (output_writing(i) ? "!" : "") + (input.optional ? "?" : "") +
                       (input.variadic ? "..." : ""));
  }
  std::vector<std::string> returned;
  for (const Output& output : outputs) {
    if (!output.writes) returned.push_back(output.name + (output.optional ? "?" : ""));
  }
  std::vector<std::string> settings;
  for (const AttributeSpec& spec : attributes) {
    settings.push_back(spec.name + (spec.derive_default ? "?" : ""));
    if (spec.default_text) settings.back() += "=" + *spec.default_text;
  }
  return fmt::format("{}({}{}{}){}{}", name, join(operands, ", "), settings.empty() ? "" : "; ",
                     join(settings, ", "), returned.empty() ? "" : " -> ", join(returned, ", "));
}

std::string output_phrase(const Operator& op, size_t output) {
  return op.outputs.empty() ? "output" : fmt::format("output `{}`", op.output_name(output));
}

Pattern usual_data(const Signature& signature, size_t input) {
  const Operator& op = *signature.op;
  if (op.usual_data) return op.usual_data(signature, input);
  if (op.parameter(input).role == Role::kScale) return Pattern::log_uniform(0.25, 4);
  return Pattern::ordinary(signature.input(input).dtype);
}

Reference reference_of(const Call& call, const Contract& contract) {
  return of_output(call.signature, &Operator::reference, &Output::reference)(call, contract);
}

Rule rule_of(const Signature& signature) {
  return of_output(signature, &Operator::rule, &Output::rule)(signature);
}

Tensor run_baseline(const Call& call) {
  const auto& baseline = of_output(call.signature, &Operator::baseline, &Output::baseline);
  Tensor output = Tensor::empty(call.output().dtype, call.output().shape);
  if (baseline && is_float(output.dtype())) {
    baseline(call, output);
  } else {
    const Contract contract;
    write_reference(reference_of(call, contract), output);
  }
  return output;
}

Work work_of(const Signature& signature) {
  if (signature.op->work) return signature.op->work(signature);
  return Work::touching_all(signature, static_cast<double>(signature.output.size()));
}

Box valid_box(const Signature& signature) {
  const auto& box = of_output(signature, &Operator::valid_box, &Output::valid_box);
  return box ? box(signature) : Box::whole(signature.output.shape);
}

Limit limit_of(const Signature& signature, const Contract& contract) {
  return Limit::resolve(rule_of(signature), contract, signature.op->name, signature.data_type(),
                        signature.output.dtype, signature.op->output_name(signature.output_index));
}

size_t Operator::required_inputs() const {
  return std::ranges::count(inputs, false, &Parameter::optional);
}

}  // namespace optest
