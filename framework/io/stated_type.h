#pragma once

#include <optional>

#include "optest/io/tensor_file.h"

// Internal: types that a file format has no name for, so that the user must state them.

namespace optest {

// The type that one opaque byte stands for. Throws Error without a hint: nine types look alike.
DType opaque_byte_type(const std::optional<DType>& hint);

// Throws Error if a 4-bit tensor, read as one element to a byte, has something in a high half.
void require_low_nibbles(const Tensor& tensor);

// Whether NumPy itself lacks the type, so that files often hold it as another.
constexpr bool is_missing_from_numpy(DType dtype) {
  return dtype == DType::kBFloat16 || is_narrow(dtype);
}

// `stored` as `dtype`. It may hold such a float's bits as integers of that size, or the values in
// any type of the same kind. Throws Error if it does neither, or if a value would change.
Tensor as_stated_type(const Tensor& stored, DType dtype);

// `file`, where its type is known from elsewhere, such as a case's `dtype`. If that is missing from
// NumPy and the file holds another, it is read as if its name stated the type.
TensorFile expecting_type(TensorFile file, DType dtype);

}  // namespace optest
