#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "optest/npu/isa.h"

// Internal: cores record what their pipes did, and the timeline then works out when. Because time
// plays no part while kernels run, the cycles don't depend on the host's threads.

namespace optest::npu {

struct Step {
  enum class Kind : uint8_t { kWork, kTransfer, kSignal, kWait };

  Kind kind;
  // A transfer's global tensor, or -1 if L2 can't spare it the bus. For a wait, the member of the
  // group that signals.
  int32_t source = -1;
  int64_t cycles = 0;  // how long it occupies its pipe, at least
  int64_t amount = 0;  // a transfer's bytes, or the token of a signal or wait
  std::string_view name;
};

struct CoreLog {
  std::array<std::vector<Step>, kPipeCount> pipes;
  int64_t tokens = 0;
};

struct TraceSpan {
  Unit unit;
  int core;
  Pipe pipe;
  std::string_view name;
  double start;
  double end;
};

struct SharedBus {
  double bytes_per_cycle;
  int64_t read_latency;
  int64_t write_latency;
  std::vector<double> miss_rates;  // for each global tensor, the share of transfers that L2 misses
};

// The cycle at which the last pipe of a launch finishes. Spans are appended to `trace`, if given.
// Each `group_size` cores in a row may wait for each other.
double schedule(std::span<const CoreLog> cores, const SharedBus& bus, std::vector<TraceSpan>* trace,
                size_t group_size = 1);

}  // namespace optest::npu
