#pragma once

#include <cstddef>
#include <span>

// Internal: 4-bit elements, between a byte each (in a Tensor) and two to a byte, the first in the
// low half (on devices and in most files).

namespace optest {

// `packed` has half as many bytes, rounded up. A half that is left over is zero.
void pack_nibbles(std::span<const std::byte> elements, std::span<std::byte> packed);
void unpack_nibbles(std::span<const std::byte> packed, std::span<std::byte> elements);

}  // namespace optest
