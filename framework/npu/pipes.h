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

// For each pipe, the number of its last instruction that is known to have finished.
using Clock = std::array<uint32_t, kPipeCount>;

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

  const Clock& clock(Pipe pipe) const { return clocks_[index_of(pipe)]; }
  uint32_t issued(Pipe pipe) const { return clock(pipe)[index_of(pipe)]; }
  // The source line of an instruction, or "an earlier instruction" once it is forgotten.
  std::string origin(Pipe pipe, uint32_t number) const;

  CoreLog take_log() { return std::move(log_); }

 private:
  struct Signal {
    Clock clock;
    int64_t token;
  };
  struct Flag {
    Pipe from;
    Pipe to;
    int id;
    Signal signal;
  };

  Signal signal(Pipe from, int64_t cycles);
  void wait(Pipe to, const Signal& signal);
  void follow_scalar(Pipe pipe);

  static constexpr uint32_t kRememberedLines = 4096;

  const Chip& chip_;
  bool itemised_;
  std::array<Clock, kPipeCount> clocks_{};
  std::vector<Flag> raised_;
  std::array<std::vector<Here>, kPipeCount> lines_;
  CoreLog log_;
};

}  // namespace optest::npu
