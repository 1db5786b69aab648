#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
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
#include "optest/op/sizes.h"

namespace optest {

inline constexpr size_t kMaxInputs = 128;

// What an input's values mean. It decides their usual data, and how `check` may change them.
enum class Role : uint8_t {
  kData,
  kIndex,  // positions in another tensor: never repeated by a stride of 0, and remade on resizing
  kScale,  // positive, and usually near 1
  kMask,   // a bool that keeps, or a float to add in which -infinity is ordinary
};

struct Parameter {
  std::string name;
  // Empty for a data input, which has the call's type. Otherwise its own types, the usual first.
  DTypes dtypes;
  bool usually_data_type = false;  // though it has types of its own
  bool optional = false;
  bool variadic = false;  // the last parameter only
  Role role = Role::kData;
  // For an input that depends on others, as lengths that must add up do: makes `input` valid in
  // place, given the other inputs, and changes no value that is valid already. It is applied to the
  // usual data and whenever `check` has edited a case, but never to data that a case names.
  std::function<void(const Call&, const Tensor& input)> derive;
};

// One output of an operator that has several, or that writes an argument. Its functions are those
// of Operator, and are handed a call whose `output` is this one.
struct Output {
  std::string name;
  std::function<TensorSpec(const Signature&)> infer;  // a written argument needs none
  std::function<Reference(const Call&, const Contract&)> reference;
  std::function<Rule(const Signature&)> rule;

  // The rest may be left unset.

  std::function<void(const Call&, const Tensor& output)> baseline;
  std::function<Box(const Signature&)> valid_box;
  bool optional = false;  // never the first
  // The input that the kernel writes. The output starts as a copy of it, and is judged whole.
  std::optional<size_t> writes;
  // The output in whose light this one is judged, as codes are given their scale. The reference
  // finds it in `Call::result`, and gives the exact answer where that is absent.
  std::optional<size_t> given;
};

// What the framework may assume of an operator, so that it need know none by name or family.
struct Traits {
  bool elementwise = false;  // an output element depends on the inputs at its own position alone
  bool moves_data = false;   // an output element is a copy of an input's, or a constant
  bool reduces = false;      // it works along the axes that its attribute `axis` names
  // The reference runs in a worker: whole, on one thread, and too dear to repeat lightly.
  bool costly_reference = false;

  bool operator==(const Traits&) const = default;
};

// A cause of a wrong output that the operator itself has checked.
struct Explanation {
  std::string cause;  // one word, for reports
  std::string summary;
  std::string evidence;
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
  // Every output, absent or not; `output` is the first. A written argument is here and among the
  // inputs: read it there, and write it here.
  std::vector<npu::Global> outputs;

  const Attributes& attributes() const { return signature.attributes; }
};

// The least that any implementation must do: the basis of efficiency.
struct Work {
  double bytes = 0;
  double operations = 0;
  npu::Unit unit = npu::Unit::kVector;

  // Each input read and each output written once.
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

class CallMaker;  // Internal

// All that optest knows about an operator. The families under ops/ fill in most of it.
struct Operator {
  std::string name;
  std::string family;  // where lists show it
  std::vector<Parameter> inputs;
  std::vector<AttributeSpec> attributes;
  DTypes dtypes;  // of the data inputs; of the output, if it has no inputs

  // The output's type and shape. Throws Refusal for an illegal call.
  std::function<TensorSpec(const Signature&)> infer;
  // In double, or in integers, and written apart from the kernel. The result may refer to its
  // arguments.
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
  // For several outputs or a written argument: these take the place of `infer`, `reference`,
  // `rule`, `baseline` and `valid_box`. The first one's `infer` refuses illegal calls.
  std::vector<Output> outputs;
  Traits traits;
  std::optional<SizeModel> size_model;
  // Causes for a wrong output, the one in view, that only this operator can know.
  std::function<std::vector<Explanation>(const Call&, const Tensor& output)> explain;
  // `check` tries its types of 8 bits or fewer that came after the first release only where
  // --dtype names them, so that a kernel written before them is not handed one unasked.
  bool narrow_types_on_request = false;
  // Internal: makes the calls of an operator that comes from a user's PyTorch reference.
  std::shared_ptr<CallMaker> maker;

  size_t output_count() const { return outputs.empty() ? 1 : outputs.size(); }
  std::string output_name(size_t output) const;  // "output", if it has no `outputs`
  // The input that this output overwrites, and the other way round.
  std::optional<size_t> input_written_by(size_t output) const;
  std::optional<size_t> output_writing(size_t input) const;
  // Whether other values than those drawn for this input may make the call illegal.
  bool is_constrained(size_t input) const;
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

// For messages: "output", or where there is more to say, "output `scale`".
std::string output_phrase(const Operator& op, size_t output);

// These apply the defaults of the optional members. All but the first two are about the output
// in view.
Pattern usual_data(const Signature& signature, size_t input);
Work work_of(const Signature& signature);
Reference reference_of(const Call& call, const Contract& contract);
Rule rule_of(const Signature& signature);
Tensor run_baseline(const Call& call);
Box valid_box(const Signature& signature);
Limit limit_of(const Signature& signature, const Contract& contract);

}  // namespace optest
