#include "optest/npu/device.h"

#include <algorithm>
#include <cmath>

#include "optest/base/parallel.h"

namespace optest::npu {

Global Device::input(const std::string& name, const Tensor& tensor) {
  if (!tensor.present()) return {};
  return memory_.add("the input " + name, tensor, GlobalMemory::Role::kInput);
}

Global Device::output(const Tensor& tensor) {
  return memory_.add("the output", tensor, GlobalMemory::Role::kOutput);
}

Global Device::output(const std::string& name, const Tensor& tensor) {
  if (!tensor.present()) return {};
  return memory_.add("the output " + name, tensor, GlobalMemory::Role::kOutput);
}

Global Device::workspace(DType dtype, const Dims& shape) {
  return memory_.add("a workspace", Tensor::empty(dtype, shape), GlobalMemory::Role::kWorkspace);
}

void Device::launch(Unit unit, int cores, const std::function<void(Core&)>& kernel) {
  if (cores < 1 || cores > chip_.cores(unit)) {
    throw Fault(FaultKind::kUnsupported,
                fmt::format("a launch asks for {} cores, and the {} has {}", cores, chip_.name,
                            chip_.cores(unit)));
  }
  std::vector<CoreLog> logs(cores);
  std::vector<WriteLog> writes(cores);
  parallel_for(cores, [&](int64_t id) {
    thread_local Core::Scratchpads scratchpads;
    Core core(chip_, memory_, &scratchpads, unit, static_cast<int>(id), cores, tracing_);
    kernel(core);
    logs[id] = core.take_steps();
    writes[id] = core.take_writes();
  });
  memory_.commit(writes);

  const size_t traced = trace_.size();
  const double duration = schedule(logs, shared_bus(logs), tracing_ ? &trace_ : nullptr);
  for (TraceSpan& span : std::span(trace_).subspan(traced)) {
    span.unit = unit;
    span.start += cycles_;
    span.end += cycles_;
  }
  cycles_ += duration;
  cores_used_ = std::max(cores_used_, cores);
}

// While what a launch reads fits L2, each byte crosses the bus once. Which read misses would
// depend on timing, so every read of a tensor is charged the same share.
SharedBus Device::shared_bus(const std::vector<CoreLog>& logs) const {
  std::vector<double> read(memory_.size());
  for (const CoreLog& log : logs) {
    for (const Step& step : log.pipes[index_of(Pipe::kCopyIn)]) {
      if (step.kind == Step::Kind::kTransfer) read[step.buffer] += static_cast<double>(step.amount);
    }
  }
  SharedBus bus{chip_.global_bytes_per_cycle, chip_.read_latency, chip_.write_latency, {}};
  double resident = 0;
  for (int buffer = 0; buffer < memory_.size(); ++buffer) {
    const auto [begin, end] = memory_[buffer].footprint;
    const auto held = static_cast<double>((end - begin) * size_of(memory_[buffer].tensor.dtype()));
    resident += std::min(held, read[buffer]);
    bus.miss_rates.push_back(read[buffer] > held ? held / read[buffer] : 1);
  }
  if (resident > static_cast<double>(chip_.l2_bytes)) std::ranges::fill(bus.miss_rates, 1);
  return bus;
}

void Device::require_written(const Global& window) const {
  const GlobalMemory::Buffer& buffer = memory_[window.buffer()];
  if (const auto position = buffer.written.find(window.layout(), false)) {
    throw Fault(FaultKind::kUnwritten, fmt::format("no core wrote element [{}] of {}, {}",
                                                   list_text(unravel(*position, window.shape())),
                                                   buffer.name, buffer.tensor.spec().text()));
  }
}

int64_t Device::modelled_cycles() const { return static_cast<int64_t>(std::ceil(cycles_)); }

}  // namespace optest::npu
