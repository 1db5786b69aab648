#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "optest/accuracy/contract.h"
#include "optest/accuracy/limit.h"
#include "optest/accuracy/rule.h"
#include "optest/npu/tiling.h"
#include "optest/op/call.h"
#include "optest/op/pattern.h"
#include "optest/op/probe.h"
#include "optest/op/reference.h"
#include "optest/op/refusal.h"

namespace optest {

inline constexpr size_t kMaxInputs = 128;

struct Parameter {
  std::string name;
  // Empty for a data input, which has the call's type. Otherwise its own types, the usual first.
  DTypes dtypes;
  bool usually_data_type = false;  // though it has types of its own
  bool optional = false;
  bool variadic = false;  // the last parameter only
};

// What a tiled kernel is given. It sees shapes and attributes, and data only through the device.
struct Launch {
  npu::Device& device;
  const Signature& signature;
  std::vector<npu::Global> inputs;
  npu::Global output;
  const npu::Tiling& tiling;
  // For an operator that takes them: the operands stored as NZ fractals. Their windows have the
  // shape [batch..., column blocks, padded rows, block width].
  std::vector<bool> fractal_inputs;
  bool fractal_output = false;

  const Attributes& attributes() const { return signature.attributes; }
};

// The least that any implementation must do: the basis of efficiency.
struct Work {
  double bytes = 0;
  double operations = 0;
  npu::Unit unit = npu::Unit::kVector;

  // Each input read and the output written once.
  static Work touching_all(const Signature& signature, double operations);
};

// What a random operator's outputs follow, where a contract does not hold them to our stream.
struct Law {
  double (*cdf)(double x) = nullptr;
  double least = 0;
  double bound = 0;  // every output is below it
  // How far a sound generator for that type may move a value that lies at x.
  double (*resolution)(double x, DType dtype) = nullptr;
  std::vector<std::string> seeds;  // the attributes that choose the stream
};

// All that optest knows about an operator. The families under ops/ fill in most of it.
struct Operator {
  std::string name;
  std::string family;
  std::vector<Parameter> inputs;
  std::vector<AttributeSpec> attributes;
  DTypes dtypes;  // of the data inputs; of the output, if it has no inputs

  // The output's type and shape. Throws Refusal for an illegal call.
  std::function<TensorSpec(const Signature&)> infer;
  // In double, or in integers. It shares no arithmetic with the kernel. The result may refer to
  // its arguments.
  std::function<Reference(const Call&, const Contract&)> reference;
  std::function<Rule(const Signature&)> rule;
  std::function<void(const Launch&)> kernel;

  // The rest may be left unset.

  // Throws Refusal for data that has no result, such as an index out of range.
  std::function<void(const Call&)> check_values;
  // Valid data for an input, where a case names none. Otherwise Pattern::ordinary.
  std::function<Pattern(const Signature&, size_t input)> usual_data;
  // A plain implementation in float32, for the classic and dual thresholds. Otherwise the rounded
  // reference, which is what an exact operator's baseline would give.
  std::function<void(const Call&, const Tensor& output)> baseline;
  // Otherwise one operation for each output.
  std::function<Work(const Signature&)> work;
  // The part of the output that must be written. Otherwise all of it.
  std::function<Box(const Signature&)> valid_box;
  bool may_run_in_place = false;
  bool takes_fractals = false;
  // Adds the calls that `check` tries. Otherwise probe_alike_inputs.
  std::function<void(Probes&)> probes;
  std::optional<Law> law;

  const Parameter& parameter(size_t input) const;
  std::string input_name(size_t input) const;
  // The type of an input that is given none of its own.
  DType usual_type(size_t input, DType data_type) const;
  bool has_attribute(std::string_view attribute_name) const;
  size_t required_inputs() const;
  // Throws Error, with the nearest name, if there is none.
  const AttributeSpec& attribute(std::string_view attribute_name) const;
  std::string signature_text() const;  // "sum(x; axis=-1, keepdims=false)"
};

// These apply the defaults of the optional members.
Pattern usual_data(const Signature& signature, size_t input);
Tensor run_baseline(const Call& call);
Work work_of(const Signature& signature);
Box valid_box(const Signature& signature);
Limit limit_of(const Signature& signature, const Contract& contract);

}  // namespace optest
