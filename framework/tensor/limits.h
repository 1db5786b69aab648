#pragma once

#include <cstdint>

#include "optest/tensor/shape.h"

// The limits on sizes that come from a user. docs/limits.md lists them.

namespace optest {

// Of a tensor, and the most that its strides may span. Sizes in bytes, padded to any block, then
// stay far inside 64 bits.
inline constexpr int64_t kMaxElements = int64_t{1} << 40;

// Throws Error unless a tensor may have this shape.
void require_legal_shape(const Dims& shape);

// For strides, offsets and tiles: throws Error for a number beyond kMaxElements, of either sign.
void require_modest(const Dims& numbers);

}  // namespace optest
