#pragma once

#include <optional>
#include <string>
#include <vector>

// The commands of run-op-test. Each returns the exit code, or throws Error for exit code 2.
// command_line.cc alone knows the parser, which is slow to compile.

namespace optest::cli {

// Which cases to take.
struct CaseFlags {
  std::vector<std::string> paths;
  std::vector<std::string> filters;
  std::vector<std::string> tags;
  std::vector<std::string> excluded_tags;
  std::optional<std::string> max_elements;
  std::string seed = "0";
};

// How to judge them, and where the results go.
struct JudgeFlags {
  std::optional<std::string> contract;
  std::optional<std::string> thresholds;
  std::optional<std::string> report;
};

struct BackendFlags {
  std::string backend = "npu";
};

struct RunFlags {
  CaseFlags cases;
  JudgeFlags judging;
  BackendFlags backends;
  std::optional<std::string> trace;
  std::optional<int> repeats;
  bool list = false;
  bool quiet = false;
};

int run_command_line(int argc, char** argv);

int run_command(const RunFlags& flags);
int list_command(bool markdown);

}  // namespace optest::cli
