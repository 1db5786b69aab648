#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "optest/npu/chip.h"
#include "optest/npu/core.h"
#include "optest/npu/global.h"
#include "optest/npu/global_memory.h"
#include "optest/npu/timeline.h"
#include "optest/tensor/tensor.h"

namespace optest::npu {

// A software model of one chip, for one call of an operator.
class Device {
 public:
  explicit Device(const Chip& chip, bool tracing = false) : chip_(chip), tracing_(tracing) {}

  const Chip& chip() const { return chip_; }

  // Host tensors stand in for global memory: nothing is copied.
  Global input(const std::string& name, const Tensor& tensor);
  Global output(const Tensor& tensor);
  Global output(const std::string& name, const Tensor& tensor);  // one of several
  Global workspace(DType dtype, const Dims& shape);

  // Runs `kernel` on that many cores, which the host's threads share out. What a launch writes to
  // global memory can be read from the next launch on.
  void launch(Unit unit, int cores, const std::function<void(Core&)>& kernel);

  // Internal: the same on groups of a cube core and its vector cores. See core_group.h.
  void launch_groups(int groups, const std::function<void(CoreGroup&)>& kernel);
  int most_groups() const;
  int vector_cores_per_group() const;
  // Internal: global memory through which the cores of a group pass data within a launch.
  Global exchange(DType dtype, const Dims& shape);

  // A core whose instructions do nothing, for finding out what a kernel would allocate.
  Core rehearsal() const { return {chip_, memory_, nullptr, Unit::kVector, 0, 1, false}; }

  // Throws Fault unless the launches wrote every element of the window.
  void require_written(const Global& window) const;

  // Of all launches so far, one after another.
  int64_t modelled_cycles() const;
  int cores_used() const { return cores_used_; }
  const std::vector<TraceSpan>& trace() const { return trace_; }

 private:
  SharedBus shared_bus(const std::vector<CoreLog>& logs) const;
  // Adds a launch to the timeline. In a group, the cube core comes first.
  void account_for(const std::vector<CoreLog>& logs, Unit first_unit, int group_size);

  const Chip& chip_;
  bool tracing_;
  GlobalMemory memory_;
  double cycles_ = 0;
  int cores_used_ = 0;
  std::vector<TraceSpan> trace_;
};

}  // namespace optest::npu
