#pragma once

#include <cstdint>
#include <span>

namespace optest {

// Philox4x32-10, with TensorFlow's order of words. Word i of the stream is word i mod 4 of the
// block at counter + i / 4, so any part can be drawn without the rest.
struct Philox {
  uint64_t key = 0;
  uint64_t counter_low = 0;
  uint64_t counter_high = 0;

  void fill(int64_t first, std::span<uint32_t> words) const;
};

}  // namespace optest
