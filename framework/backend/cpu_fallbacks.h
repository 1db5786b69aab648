#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace optest {

// Internal: which operators a PyTorch device leaves to the CPU. torch_npu does so for any that it
// lacks, and the only sign is a warning, which a process prints once for each ATen operator.
class CpuFallbacks {
 public:
  // Reads what a call of that operator printed.
  void read(const std::string& op, std::string_view printed);
  // A sentence for every case of an operator that has fallen back.
  std::optional<std::string> remark_on(const std::string& op) const;

  // Whether that operator could now fall back in silence, as another has used up a warning.
  bool needs_new_worker(const std::string& op) const {
    return worker_has_warned_ && !aten_names_.contains(op);
  }
  void forget_worker() { worker_has_warned_ = false; }

 private:
  std::map<std::string, std::string> aten_names_;  // by our operator's name
  bool worker_has_warned_ = false;
};

}  // namespace optest
