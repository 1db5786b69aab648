#include "optest/ops/random/philox_lanes.h"

namespace optest::random {

using npu::Value;

PhiloxLanes::PhiloxLanes(npu::Lanes& lanes, const Dims& shape, const Box& box, uint64_t key,
                         uint64_t counter_low, uint64_t counter_high)
    : place_(positions(lanes, box.shape, dense_strides(shape))) {
  // The tile's first block is worked out once, as addresses are. The lanes add their own.
  const int64_t first = Layout::dense(shape).window(box).offset;
  const uint64_t low = counter_low + first / 4;
  const uint64_t high = counter_high + (low < counter_low ? 1 : 0);
  place_ = place_ + first % 4;
  Value addend = place_ >> 2;
  place_ = place_ & 3;
  for (const uint64_t word : {low, low >> 32, high, high >> 32}) {
    words_.push_back(addend + static_cast<uint32_t>(word));
    addend = below(words_.back(), addend) & 1;  // the carry
  }

  auto key_low = static_cast<uint32_t>(key);
  auto key_high = static_cast<uint32_t>(key >> 32);
  for (int round = 0; round < 10; ++round) {
    constexpr uint32_t kFirst = 0xD2511F53;
    constexpr uint32_t kSecond = 0xCD9E8D57;
    words_ = {mul_high(words_[2], kSecond) ^ words_[1] ^ key_low, words_[2] * kSecond,
              mul_high(words_[0], kFirst) ^ words_[3] ^ key_high, words_[0] * kFirst};
    key_low += 0x9E3779B9;
    key_high += 0xBB67AE85;
  }
}

Value PhiloxLanes::word(const Value& place) const {
  const Value even = equal(place & 1, 0);
  return select(place < 2, select(even, words_[0], words_[1]), select(even, words_[2], words_[3]));
}

}  // namespace optest::random
