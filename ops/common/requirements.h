#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "optest/base/text.h"
#include "optest/op/operator.h"

// Internal: checks of a call that many operators make. Each throws Refusal.

namespace optest {

// `axes` names them, as in "[N, C, H, W]".
inline const Dims& require_rank(const Signature& signature, size_t input, size_t rank,
                                const char* axes) {
  const Dims& shape = signature.input(input).shape;
  if (shape.size() == rank) return shape;
  throw Refusal(Cause::kShape, "{} has the shape {}, and must be {}",
                signature.op->input_name(input), shape_text(shape), axes);
}

// An absent input passes.
inline void require_shape(const Signature& signature, size_t input, const Dims& shape) {
  if (!signature.has_input(input) || signature.input(input).shape == shape) return;
  throw Refusal(Cause::kShape, "{} has the shape {}, not {}", signature.op->input_name(input),
                shape_text(signature.input(input).shape), shape_text(shape));
}

// Returns its length.
inline int64_t require_last_axis(const Signature& signature, size_t input = 0) {
  const Dims& shape = signature.input(input).shape;
  if (!shape.empty() && shape.back() > 0) return shape.back();
  throw Refusal(Cause::kShape, "{} needs a last axis that is not empty", signature.op->name);
}

inline void require_not_negative(const Signature& signature, const char* attribute) {
  if (signature.attributes.real(attribute) >= 0) return;
  throw Refusal(Cause::kAttribute, "{} can't be negative", attribute);
}

// Returns the type that the attribute names.
inline DType require_type_among(const Signature& signature, const char* attribute,
                                const DTypes& allowed) {
  const DType dtype = signature.attributes.dtype(attribute);
  if (std::ranges::count(allowed, dtype) > 0) return dtype;
  std::vector<std::string> names;
  for (const DType known : allowed) names.emplace_back(name_of(known));
  throw Refusal(Cause::kAttribute, "{}={} must be one of {}", attribute, name_of(dtype),
                join(names, ", "));
}

// Every entry of an index input is in [least, end).
inline void require_in_range(const Call& call, size_t input, int64_t least, int64_t end) {
  for (const int64_t index : call.inputs[input].to_integers()) {
    if (index >= least && index < end) continue;
    throw Refusal(Cause::kIndex, "{} holds {}, which is out of range for an axis of {}",
                  call.signature.op->input_name(input), index, end);
  }
}

// For Parameter::derive: the same, by wrapping those that are not.
inline void bring_into_range(const Tensor& input, int64_t least, int64_t end) {
  std::vector<int64_t> indices = input.to_integers();
  for (int64_t& index : indices) {
    if (end > 0 && (index < least || index >= end)) index = (index % end + end) % end;
  }
  input.write(0, std::span<const int64_t>(indices));
}

// Usual data for such an input.
inline Pattern indices_below(int64_t end) { return Pattern::uniform(0, std::max<int64_t>(end, 1)); }

// The description of an input that holds positions.
inline Parameter index_parameter(const char* name, decltype(Parameter::derive) derive,
                                 DTypes dtypes = {DType::kInt64, DType::kInt32}) {
  return {
      .name = name, .dtypes = std::move(dtypes), .role = Role::kIndex, .derive = std::move(derive)};
}

}  // namespace optest
