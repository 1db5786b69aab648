#pragma once

#include <cstdint>
#include <vector>

#include "optest/npu/core.h"

namespace optest::npu {

// Buffers that one pipe fills and another drains, used in turn. With two or more, the producer
// works ahead. Each use is: acquire, fill, publish, drain, release.
class Ring {
 public:
  // It takes the flags from `first_flag` to `first_flag + depth - 1` between the two pipes.
  Ring(Core& core, Space space, int64_t bytes, int64_t depth, Pipe producer, Pipe consumer,
       int first_flag = 0, Here line = Here::current())
      : core_(core), producer_(producer), consumer_(consumer), first_flag_(first_flag) {
    for (int slot = 0; slot < depth; ++slot) {
      buffers_.push_back(core.allocate(space, DType::kUInt8, 1, bytes, line));
      core.set_flag(consumer, producer, first_flag + slot);
    }
  }

  Tile acquire(DType dtype, int64_t rows, int64_t columns, Here line = Here::current()) {
    current_ = (current_ + 1) % static_cast<int>(buffers_.size());
    core_.wait_flag(consumer_, producer_, first_flag_ + current_, line);
    return buffers_[current_].reshaped(dtype, rows, columns);
  }
  void publish() { core_.order(producer_, consumer_); }
  void release() { core_.set_flag(consumer_, producer_, first_flag_ + current_); }

 private:
  Core& core_;
  Pipe producer_;
  Pipe consumer_;
  int first_flag_;
  int current_ = -1;
  std::vector<Tile> buffers_;
};

}  // namespace optest::npu
