#include "optest/backend/cpu_fallbacks.h"

#include <fmt/core.h>

namespace optest {

// "The operator 'aten::x' is not currently supported on the NPU backend and will fall back to run
// on the CPU."
void CpuFallbacks::read(const std::string& op, std::string_view printed) {
  constexpr std::string_view kBeforeName = "The operator '";
  const size_t warning = printed.find("will fall back to run on the CPU");
  if (warning == std::string_view::npos) return;
  const size_t start = printed.rfind(kBeforeName, warning);
  if (start == std::string_view::npos) return;
  const std::string_view rest = printed.substr(start + kBeforeName.size());
  aten_names_.try_emplace(op, rest.substr(0, rest.find('\'')));
  worker_has_warned_ = true;
}

std::optional<std::string> CpuFallbacks::remark_on(const std::string& op) const {
  const auto found = aten_names_.find(op);
  if (found == aten_names_.end()) return std::nullopt;
  return fmt::format("the device lacks {}, which PyTorch runs on the CPU", found->second);
}

}  // namespace optest
