#include "replay.h"

#include <fmt/format.h>

#include "optest/base/quoting.h"

namespace optest::cli {

std::string replay_flags(const JudgeFlags& flags) {
  std::string text;
  add_flag(text, "--contract", flags.contract);
  add_flag(text, "--thresholds", flags.thresholds);
  add_flag(text, "--baseline-backend", flags.baseline_backend);
  return text;
}

std::string replay_flags(const ForeignFlags& flags) {
  std::string text;
  for (const std::string& file : flags.operator_files) add_flag(text, "--ops", file);
  add_flag(text, "--python", flags.python);
  std::string device = flags.device_name;
  if (flags.device) device += fmt::format("{}{}", device.empty() ? "" : ":", *flags.device);
  if (!device.empty()) add_flag(text, "--device", device);
  if (flags.timeout) add_flag(text, "--timeout", fmt::format("{}", *flags.timeout));
  return text;
}

void add_flag(std::string& command, const char* flag, const std::optional<std::string>& value) {
  if (value) command += fmt::format(" {} {}", flag, shell_quote(*value));
}

std::string replay_flags(const RunFlags& flags) {
  std::string text;
  if (flags.backend != "npu" && !flags.backend_is_implied) {
    add_flag(text, "--backend", flags.backend);
  }
  if (flags.cases.seed != "0") add_flag(text, "--seed", flags.cases.seed);
  text += replay_flags(flags.judging) + replay_flags(flags.foreign);
  if (flags.repeats) add_flag(text, "--repeats", std::to_string(*flags.repeats));
  if (flags.perf.enabled) text += " --perf";
  if (flags.perf.cold_caches) text += " --cold-caches";
  add_flag(text, "--against", flags.perf.against);
  add_flag(text, "--limits", flags.perf.limits);
  return text;
}

}  // namespace optest::cli
