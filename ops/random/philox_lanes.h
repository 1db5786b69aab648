#pragma once

#include <array>

#include "optest/npu/expressions.h"

namespace optest::random {

// Philox4x32-10 on the vector unit, apart from the host's in tensor/philox.h. Each lane computes
// the whole block that its element belongs to, so no tiling changes the result.
class PhiloxLanes {
 public:
  // For the elements of `box` in a dense tensor of `shape`.
  PhiloxLanes(npu::Lanes& lanes, const Dims& shape, const Box& box, uint64_t key,
              uint64_t counter_low, uint64_t counter_high);

  // Each element's place in its block, from 0 to 3.
  const npu::Value& place() const { return place_; }
  // For each lane, the word of its block at the place given.
  npu::Value word(const npu::Value& place) const;

 private:
  npu::Value place_;
  std::vector<npu::Value> words_;
};

}  // namespace optest::random
