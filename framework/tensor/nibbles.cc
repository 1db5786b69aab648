#include "optest/tensor/nibbles.h"

namespace optest {
namespace {

constexpr std::byte kLowHalf{0xF};

}  // namespace

void pack_nibbles(std::span<const std::byte> elements, std::span<std::byte> packed) {
  for (size_t i = 0; i < elements.size(); i += 2) {
    const std::byte second = i + 1 < elements.size() ? elements[i + 1] : std::byte{};
    packed[i / 2] = (elements[i] & kLowHalf) | second << 4;
  }
}

void unpack_nibbles(std::span<const std::byte> packed, std::span<std::byte> elements) {
  for (size_t i = 0; i < elements.size(); ++i) {
    elements[i] = packed[i / 2] >> (4 * (i % 2)) & kLowHalf;
  }
}

}  // namespace optest
