#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "optest/op/attributes.h"
#include "optest/tensor/tensor.h"

namespace optest {

struct Operator;
struct MadeCall;  // Internal

// Everything about a call but its data.
struct Signature {
  const Operator* op = nullptr;
  std::vector<std::optional<TensorSpec>> inputs;  // one for each parameter, absent or not
  Attributes attributes;
  // An operator with several outputs is judged one output at a time. This is the one in view: the
  // first, unless `for_output` made this signature.
  TensorSpec output;
  // One for each of `Operator::outputs`, absent or not; so empty for most operators.
  std::vector<std::optional<TensorSpec>> outputs;
  size_t output_index = 0;  // of the one in view

  bool has_input(size_t index) const { return index < inputs.size() && inputs[index].has_value(); }
  const TensorSpec& input(size_t index) const;
  // That of the data inputs, or of the output where there are none.
  DType data_type() const;

  size_t output_count() const { return outputs.empty() ? 1 : outputs.size(); }
  bool has_output(size_t index) const;
  const TensorSpec& output_at(size_t index) const;
  // The indices of those that are not absent.
  std::vector<size_t> present_outputs() const;
  Signature for_output(size_t index) const;
};

struct Call {
  Signature signature;
  std::vector<Tensor> inputs;  // as they were before the kernel ran
  // What the kernel gave for each output, for a reference that judges one in the light of another.
  // Empty where no kernel ran, as when a golden is made.
  std::vector<Tensor> results;
  std::shared_ptr<const MadeCall> made;  // Internal: for a call that a CallMaker made

  const Attributes& attributes() const { return signature.attributes; }
  const TensorSpec& output() const { return signature.output; }
  // Absent if no kernel gave that output.
  Tensor result(size_t index) const { return index < results.size() ? results[index] : Tensor(); }
  Call for_output(size_t index) const {
    return {signature.for_output(index), inputs, results, made};
  }
};

// Checks the number of inputs and parses the attributes, but leaves `output` unset: the result
// may still be an illegal call. Throws Refusal.
Signature describe_call(const Operator& op, std::vector<std::optional<TensorSpec>> inputs,
                        const AttributeTexts& attributes);

// Checks types, shapes and attributes, and returns the output's spec. Throws Refusal.
TensorSpec infer_output(const Signature& signature);

// The same for every output, which it sets in the signature. Those in `absent` are left out, and
// must be optional. Throws Refusal.
void infer_outputs(Signature& signature, const std::vector<size_t>& absent = {});

// All of that, and a check of the data too.
Call make_call(const Operator& op, std::vector<Tensor> inputs, const AttributeTexts& attributes);

// An axis in [0, rank), from one that may count from the end. Throws Refusal.
int64_t normalise_axis(int64_t axis, size_t rank);

}  // namespace optest
