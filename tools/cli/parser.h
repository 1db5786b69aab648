#pragma once

#include <CLI/CLI.hpp>

#include "commands.h"

// Groups of flags that several commands take. The parser is slow to compile, so only the files
// named *command_line.cc include this.

namespace optest::cli {

// A flag that may be repeated takes one value each time, so that a path can follow it.
CLI::Option* add_repeated(CLI::App& app, const char* name, std::vector<std::string>& values,
                          const char* help);
// CLI::Range, which by itself lets NaN through.
CLI::Validator real_range(double least, double most);
void add_case_flags(CLI::App& app, CaseFlags& flags);
void add_judge_flags(CLI::App& app, JudgeFlags& flags);
void add_foreign_flags(CLI::App& app, ForeignFlags& flags);
void add_backend_flag(CLI::App& app, std::string& backend);
// All of RunFlags but the paths.
void add_run_flags(CLI::App& app, RunFlags& flags);

// The commands that write their own cases.
void add_generating_commands(CLI::App& parent, int& exit_code);
// The commands that read reports.
void add_report_commands(CLI::App& parent, int& exit_code);

}  // namespace optest::cli
