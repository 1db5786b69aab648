#include "packed_storage.h"

#include <algorithm>

namespace optest {
namespace {

constexpr std::byte kLowHalf{0xF};

}  // namespace

PackedStorage::PackedStorage(std::span<std::byte> loose, int64_t first, int64_t last)
    : loose_(loose), first_(first), last_(last), packed_(Storage::allocate(std::ssize(loose))) {
  std::ranges::fill(bytes(), std::byte{0});
  for (int64_t i = 0; i < std::ssize(loose_); ++i) {
    const auto [byte, shift] = half_of(i);
    *byte |= (loose_[i] & kLowHalf) << shift;
  }
}

PackedStorage::Half PackedStorage::half_of(int64_t position) const {
  const int64_t distance = position - first_;
  return {packed_->data() + first_ + (distance >> 1), distance % 2 == 0 ? 0 : 4};
}

void PackedStorage::write_back() const {
  for (int64_t i = 0; i < std::ssize(loose_); ++i) {
    const auto [byte, shift] = half_of(i);
    // Kernels store whole bytes, so the half that is left over after an odd count is theirs.
    if (i == last_ + 1 && shift > 0) continue;
    const std::byte element = (*byte >> shift) & kLowHalf;
    if (element != (loose_[i] & kLowHalf)) loose_[i] = element;
  }
}

}  // namespace optest
