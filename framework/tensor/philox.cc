#include "optest/tensor/philox.h"

#include <algorithm>
#include <array>
#include <cstring>

#define HWY_TARGET_INCLUDE "optest/tensor/philox.cc"
#include "optest/base/highway.h"

HWY_BEFORE_NAMESPACE();
namespace optest::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// Each block has a 64-bit lane for each of its words, which is what the multiplier gives. The high
// halves fill with rubbish that nothing reads.
void fill_blocks(const Philox& stream, uint64_t first_block, int64_t blocks, uint32_t* words) {
  constexpr hn::ScalableTag<uint64_t> kWide;
  [[maybe_unused]] constexpr hn::Repartition<uint32_t, decltype(kWide)> kWords;
  constexpr int64_t kLanes = hn::MaxLanes(kWide);
  constexpr int64_t kChains = 2;  // in flight together, as a round waits on its multiplications
  using Vector = hn::Vec<decltype(kWide)>;
  for (int64_t done = 0; done < blocks; done += kChains * kLanes) {
    std::array<std::array<Vector, 4>, kChains> chains{};
#pragma GCC unroll 2
    for (int64_t i = 0; i < kChains; ++i) {
      const Vector start = hn::Set(kWide, stream.counter_low);
      const Vector low = hn::Add(
          start, hn::Add(hn::Set(kWide, first_block + done + i * kLanes), hn::Iota(kWide, 0)));
      const Vector high =
          hn::Sub(hn::Set(kWide, stream.counter_high), hn::VecFromMask(kWide, hn::Lt(low, start)));
      chains[i] = {low, hn::ShiftRight<32>(low), high, hn::ShiftRight<32>(high)};
    }
#pragma GCC unroll 10
    for (uint64_t round = 0; round < 10; ++round) {
      const Vector k0 = hn::Set(kWide, stream.key + round * 0x9E3779B9);
      const Vector k1 = hn::Set(kWide, (stream.key >> 32) + round * 0xBB67AE85);
#pragma GCC unroll 2
      for (std::array<Vector, 4>& c : chains) {
#if HWY_TARGET == HWY_SCALAR
        const Vector p0 = hn::Set(kWide, (hn::GetLane(c[0]) & 0xFFFFFFFF) * 0xD2511F53);
        const Vector p1 = hn::Set(kWide, (hn::GetLane(c[2]) & 0xFFFFFFFF) * 0xCD9E8D57);
#else
        const Vector p0 = hn::MulEven(hn::BitCast(kWords, c[0]), hn::Set(kWords, 0xD2511F53));
        const Vector p1 = hn::MulEven(hn::BitCast(kWords, c[2]), hn::Set(kWords, 0xCD9E8D57));
#endif
        c = {hn::Xor(hn::ShiftRight<32>(p1), hn::Xor(c[1], k0)), p1,
             hn::Xor(hn::ShiftRight<32>(p0), hn::Xor(c[3], k1)), p0};
      }
    }
#pragma GCC unroll 2
    for (int64_t i = 0; i < kChains; ++i) {
      const std::array<Vector, 4>& c = chains[i];
      const Vector mask = hn::Set(kWide, 0xFFFFFFFF);
      std::array<uint64_t, 2 * kLanes> pairs;
      hn::StoreInterleaved2(hn::Or(hn::And(c[0], mask), hn::ShiftLeft<32>(c[1])),
                            hn::Or(hn::And(c[2], mask), hn::ShiftLeft<32>(c[3])), kWide,
                            pairs.data());
      std::memcpy(words + 4 * (done + i * kLanes), pairs.data(), sizeof pairs);
    }
  }
}

}  // namespace
}  // namespace optest::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace optest {

void Philox::fill(int64_t first, std::span<uint32_t> words) const {
  constexpr int64_t kBatchBlocks = 256;  // a multiple of what any width makes in one step
  std::array<uint32_t, 4 * kBatchBlocks> batch;
  while (!words.empty()) {
    const int64_t skipped = first % 4;
    const int64_t count = std::min(std::ssize(words), std::ssize(batch) - skipped);
    OPTEST_AT_WIDTH(fill_blocks)(*this, first / 4, (skipped + count + 3) / 4, batch.data());
    std::memcpy(words.data(), batch.data() + skipped, count * sizeof(uint32_t));
    words = words.subspan(count);
    first += count;
  }
}

}  // namespace optest
#endif
