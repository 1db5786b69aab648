#include "optest/npu/device.h"

#include <algorithm>
#include <cmath>

#include "optest/base/parallel.h"
#include "optest/npu/core_group.h"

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
  account_for(logs, unit, 1);
}

int Device::vector_cores_per_group() const {
  return std::clamp<int>(chip_.vector_cores / std::max(chip_.cube_cores, 1), 1, kLargestGroup - 1);
}

int Device::most_groups() const {
  return std::min(chip_.cube_cores, chip_.vector_cores / vector_cores_per_group());
}

Global Device::exchange(DType dtype, const Dims& shape) {
  return memory_.add("an exchange", Tensor::empty(dtype, shape), GlobalMemory::Role::kExchange);
}

void Device::launch_groups(int groups, const std::function<void(CoreGroup&)>& kernel) {
  if (groups < 1 || groups > most_groups()) {
    throw Fault(FaultKind::kUnsupported,
                fmt::format("a launch asks for {} groups of cores, and the {} has {}", groups,
                            chip_.name, most_groups()));
  }
  const int size = 1 + vector_cores_per_group();
  std::vector<CoreLog> logs(groups * size);
  std::vector<WriteLog> writes(groups * size);
  std::vector<WriteLog> exchanged(groups);
  parallel_for(groups, [&](int64_t id) {
    CoreGroup group(chip_, memory_, static_cast<int>(id), groups, size - 1, tracing_);
    kernel(group);
    for (int member = 0; member < size; ++member) {
      Core& core = member == 0 ? group.cube() : group.vector(member - 1);
      logs[id * size + member] = core.take_steps();
      writes[id * size + member] = core.take_writes();
    }
    exchanged[id] = group.take_writes();
  });
  memory_.commit(writes);
  memory_.commit(exchanged);
  account_for(logs, Unit::kCube, size);
}

void Device::account_for(const std::vector<CoreLog>& logs, Unit first_unit, int group_size) {
  const size_t traced = trace_.size();
  const double duration =
      schedule(logs, shared_bus(logs), tracing_ ? &trace_ : nullptr, group_size);
  for (TraceSpan& span : std::span(trace_).subspan(traced)) {
    const int group = span.core / group_size;
    const int member = span.core % group_size;
    span.unit = member == 0 ? first_unit : Unit::kVector;
    span.core = member == 0 ? group : group * (group_size - 1) + member - 1;
    span.start += cycles_;
    span.end += cycles_;
  }
  cycles_ += duration;
  cores_used_ = std::max(cores_used_, static_cast<int>(logs.size()));
}

// While what a launch reads fits L2, each byte crosses the bus once, and so does each byte of an
// exchange, however often it is written. Which transfer misses would depend on timing, so all of a
// tensor's are charged the same share.
SharedBus Device::shared_bus(const std::vector<CoreLog>& logs) const {
  std::vector<double> moved(memory_.size());
  for (const CoreLog& log : logs) {
    for (const Pipe pipe : {Pipe::kCopyIn, Pipe::kCopyOut}) {
      for (const Step& step : log.pipes[index_of(pipe)]) {
        if (step.kind != Step::Kind::kTransfer || step.source < 0) continue;
        moved[step.source] += static_cast<double>(step.amount);
      }
    }
  }
  SharedBus bus{chip_.global_bytes_per_cycle, chip_.read_latency, chip_.write_latency, {}};
  const auto is_exchange = [&](int buffer) {
    return memory_[buffer].role == GlobalMemory::Role::kExchange;
  };
  double resident = 0;
  double exchanged = 0;
  for (int buffer = 0; buffer < memory_.size(); ++buffer) {
    const auto [begin, end] = memory_[buffer].footprint;
    const auto held = static_cast<double>((end - begin) * size_of(memory_[buffer].tensor.dtype()));
    resident += std::min(held, moved[buffer]);
    if (is_exchange(buffer)) exchanged += std::min(held, moved[buffer]);
    bus.miss_rates.push_back(moved[buffer] > held ? held / moved[buffer] : 1);
  }
  // An exchange is read as soon as it is written, so tensors that stream past don't evict it.
  for (int buffer = 0; buffer < memory_.size(); ++buffer) {
    const double needed = is_exchange(buffer) ? exchanged : resident;
    if (needed > static_cast<double>(chip_.l2_bytes)) bus.miss_rates[buffer] = 1;
  }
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
