#pragma once

#include "commands.h"

// The commands that write their own cases.

namespace optest::cli {

// For a kernel that is judged by its own PyTorch reference.
struct ProblemFlags {
  std::optional<std::string> reference;
  std::optional<std::string> inputs;
  std::optional<std::string> workloads;
  std::vector<std::string> sizes;
  std::vector<std::string> cases;
  bool backward = false;
};

struct CheckFlags {
  RunFlags run;
  ProblemFlags problem;
  std::optional<std::string> kernel;
  std::optional<int> host;  // the socket of a Python process that forks the workers
  std::vector<std::string> ops;
  std::vector<std::string> dtypes;
  std::vector<std::string> attributes;
  std::string level = "quick";
  std::vector<std::string> tiles;
  std::optional<int> alignment;
  bool huge = false;
  std::optional<std::string> emit;
  std::string failures = "failures";
  double budget = 10;
  bool fail_fast = false;
  std::optional<std::string> draft_contract;
};

struct SweepFlags {
  RunFlags run;
  std::string op;
  std::string dtype;
  std::vector<std::string> attributes;
};

int check_command(CheckFlags flags);
int sweep_command(SweepFlags flags);

}  // namespace optest::cli
