#include "optest/npu/timeline.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <tuple>

namespace optest::npu {
namespace {

// Runs each pipe until it waits for a token or reaches a global transfer. Transfers then get the
// shared bus strictly in the order of their requests, across all cores.
class Scheduler {
 public:
  Scheduler(std::span<const CoreLog> logs, const SharedBus& bus, std::vector<TraceSpan>* trace,
            size_t group_size)
      : logs_(logs), bus_(bus), trace_(trace), group_size_(group_size), cores_(logs.size()) {}

  double run() {
    for (size_t core = 0; core < logs_.size(); ++core) {
      cores_[core].token_times.assign(logs_[core].tokens, kNotYet);
    }
    for (size_t core = 0; core < logs_.size(); core += group_size_) advance_group(core);
    while (!requests_.empty()) {
      const auto [time, core, pipe] = requests_.top();
      requests_.pop();
      serve(core, pipe);
      advance_group(first_of_group(core));
    }
    return finish_;
  }

 private:
  static constexpr double kNotYet = -1;

  struct PipeState {
    size_t next = 0;
    double free = 0;    // when it can start another step
    double landed = 0;  // when its last transfer has arrived
    bool queued = false;
  };
  struct CoreState {
    std::array<PipeState, kPipeCount> pipes;
    std::vector<double> token_times;
  };
  using Request = std::tuple<double, size_t, size_t>;

  size_t first_of_group(size_t core) const { return core - core % group_size_; }

  void advance_group(size_t first) {
    for (bool moved = true; moved;) {
      moved = false;
      for (size_t core = first; core < first + group_size_; ++core) {
        for (size_t pipe = 0; pipe < kPipeCount; ++pipe) {
          while (take_step(core, pipe)) moved = true;
        }
      }
    }
  }

  bool take_step(size_t core, size_t pipe) {
    PipeState& state = cores_[core].pipes[pipe];
    const std::vector<Step>& steps = logs_[core].pipes[pipe];
    if (state.queued || state.next == steps.size()) return false;
    const Step& step = steps[state.next];
    const auto cycles = static_cast<double>(step.cycles);
    switch (step.kind) {
      case Step::Kind::kTransfer:
        state.queued = true;
        requests_.emplace(state.free, core, pipe);
        return false;
      case Step::Kind::kWait: {
        const double time = cores_[first_of_group(core) + step.source].token_times[step.amount];
        if (time == kNotYet) return false;
        state.free = std::max(state.free, time);
        break;
      }
      case Step::Kind::kSignal:
        cores_[core].token_times[step.amount] = std::max(state.free, state.landed) + cycles;
        break;
      case Step::Kind::kWork:
        occupy(core, pipe, step, state.free + cycles);
        break;
    }
    ++state.next;
    return true;
  }

  void serve(size_t core, size_t pipe) {
    PipeState& state = cores_[core].pipes[pipe];
    const Step& step = logs_[core].pipes[pipe][state.next++];
    const bool reads = pipe == index_of(Pipe::kCopyIn);
    const double shared =
        static_cast<double>(step.amount) * (step.source >= 0 ? bus_.miss_rates[step.source] : 1);
    bus_free_ = std::max(bus_free_, state.free) + shared / bus_.bytes_per_cycle;
    occupy(core, pipe, step, std::max(state.free + static_cast<double>(step.cycles), bus_free_));
    // The latency delays the data, but the pipe can already start its next transfer.
    state.landed = state.free + static_cast<double>(reads ? bus_.read_latency : bus_.write_latency);
    state.queued = false;
    finish_ = std::max(finish_, state.landed);
  }

  void occupy(size_t core, size_t pipe, const Step& step, double until) {
    double& free = cores_[core].pipes[pipe].free;
    if (trace_ != nullptr) {
      trace_->push_back(
          {Unit::kVector, static_cast<int>(core), static_cast<Pipe>(pipe), step.name, free, until});
    }
    free = until;
    finish_ = std::max(finish_, until);
  }

  std::span<const CoreLog> logs_;
  const SharedBus& bus_;
  std::vector<TraceSpan>* trace_;
  size_t group_size_;
  std::vector<CoreState> cores_;
  std::priority_queue<Request, std::vector<Request>, std::greater<>> requests_;
  double bus_free_ = 0;
  double finish_ = 0;
};

}  // namespace

double schedule(std::span<const CoreLog> cores, const SharedBus& bus, std::vector<TraceSpan>* trace,
                size_t group_size) {
  return Scheduler(cores, bus, trace, group_size).run();
}

}  // namespace optest::npu
