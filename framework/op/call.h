#pragma once

#include <optional>
#include <vector>

#include "optest/op/attributes.h"
#include "optest/tensor/tensor.h"

namespace optest {

struct Operator;

// Everything about a call but its data.
struct Signature {
  const Operator* op = nullptr;
  std::vector<std::optional<TensorSpec>> inputs;  // one for each parameter, absent or not
  Attributes attributes;
  TensorSpec output;

  bool has_input(size_t index) const { return index < inputs.size() && inputs[index].has_value(); }
  const TensorSpec& input(size_t index) const;
  // That of the data inputs, or of the output where there are none.
  DType data_type() const;
};

struct Call {
  Signature signature;
  std::vector<Tensor> inputs;

  const Attributes& attributes() const { return signature.attributes; }
  const TensorSpec& output() const { return signature.output; }
};

// Checks the number of inputs and parses the attributes, but leaves `output` unset: the result
// may still be an illegal call. Throws Refusal.
Signature describe_call(const Operator& op, std::vector<std::optional<TensorSpec>> inputs,
                        const AttributeTexts& attributes);

// Checks types, shapes and attributes, and returns the output's spec. Throws Refusal.
TensorSpec infer_output(const Signature& signature);

// All of that, and a check of the data too.
Call make_call(const Operator& op, std::vector<Tensor> inputs, const AttributeTexts& attributes);

// An axis in [0, rank), from one that may count from the end. Throws Refusal.
int64_t normalise_axis(int64_t axis, size_t rank);

}  // namespace optest
