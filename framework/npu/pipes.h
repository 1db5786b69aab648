#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "optest/npu/chip.h"
#include "optest/npu/isa.h"
#include "optest/npu/timeline.h"

// Internal: the order that flags and barriers impose on one core's pipes.

namespace optest::npu {

// A cube core and its vector cores. A core that is launched alone is member 0 of its own group.
inline constexpr size_t kLargestGroup = 3;

// For each pipe of each core of a group, the number of its last instruction that is known to have
// finished.
using Clock = std::array<uint32_t, kLargestGroup * kPipeCount>;

// The model executes instructions in program order, and uses these vector clocks to tell whether
// the hardware would have been obliged to do the same.
class Pipes {
 public:
  // With `itemised`, the log keeps each instruction apart, for a trace.
  Pipes(const Chip& chip, bool itemised) : chip_(chip), itemised_(itemised) {}

  void issue(Pipe pipe, const Step& step, Here line);
  void set_flag(Pipe from, Pipe to, int id);
  // False if no earlier set_flag is left to match it.
  bool wait_flag(Pipe from, Pipe to, int id);
  void barrier();

  // What a flag carries: all that its pipe knew when it was set.
  struct Signal {
    Clock clock;
    int member;
    int64_t token;
  };
  // The two halves of a flag between cores, which takes `cycles` to arrive.
  Signal send(Pipe from, int64_t cycles);
  void wait(Pipe to, const Signal& signal);

  void join_as(int member) { member_ = member; }
  int member() const { return member_; }
  // The last instruction of a member's `other` pipe that `pipe` is ordered after.
  uint32_t known(Pipe pipe, int member, Pipe other) const {
    return clocks_[index_of(pipe)][member * kPipeCount + index_of(other)];
  }
  uint32_t issued(Pipe pipe) const { return known(pipe, member_, pipe); }
  // The source line of an instruction, or "an earlier instruction" once it is forgotten.
  std::string origin(Pipe pipe, uint32_t number) const;

  CoreLog take_log() { return std::move(log_); }

 private:
  struct Flag {
    Pipe from;
    Pipe to;
    int id;
    Signal signal;
  };

  Signal signal(Pipe from, int64_t cycles);
  void follow_scalar(Pipe pipe);

  static constexpr uint32_t kRememberedLines = 4096;

  const Chip& chip_;
  bool itemised_;
  int member_ = 0;
  std::array<Clock, kPipeCount> clocks_{};
  std::vector<Flag> raised_;
  std::array<std::vector<Here>, kPipeCount> lines_;
  CoreLog log_;
};

}  // namespace optest::npu
