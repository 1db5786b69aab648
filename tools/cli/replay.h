#pragma once

#include "commands.h"

namespace optest::cli {

// The flags that bear on a verdict, as the end of a command.
std::string replay_flags(const JudgeFlags& flags);
std::string replay_flags(const ForeignFlags& flags);
std::string replay_flags(const RunFlags& flags);

// Appends ` --flag value` to a replay command.
void add_flag(std::string& command, const char* flag, const std::optional<std::string>& value);

}  // namespace optest::cli
