#include "optest/timing/host_peaks.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstring>

#include "optest/base/memory.h"
#include "optest/base/parallel.h"
#include "optest/tensor/storage.h"

#define HWY_TARGET_INCLUDE "optest/timing/host_peaks.cc"
#include "optest/base/highway.h"

HWY_BEFORE_NAMESPACE();
namespace optest::HWY_NAMESPACE {

// Returns the number of operations. Ten independent chains keep every pipe full.
double multiply_add(int64_t rounds, float* result) {
  namespace hn = hwy::HWY_NAMESPACE;
  const hn::ScalableTag<float> tag;
  const auto half = hn::Set(tag, 0.5F + *result);
  const auto step = [&](auto... chains) HWY_ATTR {
    for (int64_t i = 0; i < rounds; ++i) ((chains = hn::MulAdd(chains, half, half)), ...);
    ((*result += hn::GetLane(chains)), ...);
    return sizeof...(chains);
  };
  const auto from = [&](float start) HWY_ATTR { return hn::Set(tag, start); };
  const size_t chains = step(from(2), from(3), from(4), from(5), from(6), from(7), from(8), from(9),
                             from(10), from(11));
  return 2 * static_cast<double>(chains * hn::Lanes(tag)) * static_cast<double>(rounds);
}

}  // namespace optest::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace optest {

namespace {

// Interruptions only ever slow a trial down, so the fastest counts.
template <class Trial>
double least_seconds(int trials, Trial trial) {
  double least = 1e9;
  for (int i = 0; i < trials; ++i) {
    const auto start = std::chrono::steady_clock::now();
    trial();
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    least = std::min(least, elapsed.count());
  }
  return least;
}

}  // namespace

double measure_bytes_per_second() {
  constexpr int64_t kPiece = int64_t{4} << 20;
  const int64_t bytes =
      std::min(kPiece * std::max(32, 4 * thread_count()), usable_memory_bytes() / 8);
  const auto source = Storage::allocate(bytes);
  const auto target = Storage::allocate(bytes);
  parallel_ranges(bytes, kPiece, [&](int64_t first, int64_t count) {
    std::memset(source->data() + first, 1, count);
  });
  const double seconds = least_seconds(6, [&] {
    parallel_ranges(bytes, kPiece, [&](int64_t first, int64_t count) {
      std::memcpy(target->data() + first, source->data() + first, count);
    });
  });
  return 2 * static_cast<double>(bytes) / seconds;
}

double measure_operations_per_second() {
  constexpr int64_t kRounds = 2'000'000;
  std::atomic<double> operations = 0;
  const double seconds = least_seconds(10, [&] {
    operations = 0;
    parallel_for(thread_count(), [&](int64_t) {
      float result = 0;
      operations += OPTEST_AT_WIDTH(multiply_add)(kRounds, &result);
    });
  });
  return operations / seconds;
}

}  // namespace optest
#endif
