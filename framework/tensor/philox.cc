#include "optest/tensor/philox.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "optest/base/simd.h"

namespace optest {
namespace {

constexpr int64_t kBatchBlocks = 64;
using Batch = std::array<uint32_t, 4 * kBatchBlocks>;

void fill_batch(const Philox& stream, uint64_t first_block, uint32_t* words) {
  vectorised([=] {
    for (uint64_t i = 0; i < kBatchBlocks; ++i) {
      const uint64_t low = stream.counter_low + (first_block + i);
      const uint64_t high = stream.counter_high + (low < stream.counter_low ? 1 : 0);
      auto c0 = static_cast<uint32_t>(low);
      auto c1 = static_cast<uint32_t>(low >> 32);
      auto c2 = static_cast<uint32_t>(high);
      auto c3 = static_cast<uint32_t>(high >> 32);
      auto k0 = static_cast<uint32_t>(stream.key);
      auto k1 = static_cast<uint32_t>(stream.key >> 32);
#pragma GCC unroll 10
      for (int round = 0; round < 10; ++round) {
        const uint64_t p0 = uint64_t{0xD2511F53} * c0;
        const uint64_t p1 = uint64_t{0xCD9E8D57} * c2;
        c0 = static_cast<uint32_t>(p1 >> 32) ^ c1 ^ k0;
        c1 = static_cast<uint32_t>(p1);
        c2 = static_cast<uint32_t>(p0 >> 32) ^ c3 ^ k1;
        c3 = static_cast<uint32_t>(p0);
        k0 += 0x9E3779B9;
        k1 += 0xBB67AE85;
      }
      words[4 * i] = c0;
      words[4 * i + 1] = c1;
      words[4 * i + 2] = c2;
      words[4 * i + 3] = c3;
    }
  });
}

}  // namespace

void Philox::fill(int64_t first, std::span<uint32_t> words) const {
  Batch batch;
  while (!words.empty()) {
    fill_batch(*this, first / 4, batch.data());
    const int64_t skipped = first % 4;
    const int64_t count = std::min(std::ssize(words), std::ssize(batch) - skipped);
    std::memcpy(words.data(), batch.data() + skipped, count * sizeof(uint32_t));
    words = words.subspan(count);
    first += count;
  }
}

}  // namespace optest
