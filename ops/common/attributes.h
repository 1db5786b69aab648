#pragma once

#include <string>

#include "optest/op/operator.h"

// Attributes and checks that operators of several families share.

namespace optest {

inline AttributeSpec shape_attribute() { return {"shape", AttributeKind::kInts}; }
inline AttributeSpec dtype_attribute() { return {"dtype", AttributeKind::kDType}; }

// The output of an operator without inputs.
inline TensorSpec spec_from_attributes(const Signature& signature) {
  return {signature.attributes.dtype("dtype"), signature.attributes.integers("shape")};
}

inline void require_value_fits(const Signature& signature, DType dtype) {
  const Number value = signature.attributes.number("value");
  if (!value.fits(dtype)) {
    throw Refusal(Cause::kAttribute, "value={} is not a value of {}", value.text(), name_of(dtype));
  }
}

// The attribute `value`, as one element of the output's type.
inline Tensor value_attribute(const Call& call) {
  Tensor element = Tensor::empty(call.output().dtype, {});
  fill(element, Pattern::constant(call.attributes().number("value")), 0, 0);
  return element;
}

}  // namespace optest
