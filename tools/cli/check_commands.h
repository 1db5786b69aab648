#pragma once

#include "commands.h"

// The commands that write their own cases.

namespace optest::cli {

struct CheckFlags {
  RunFlags run;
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
};

struct SweepFlags {
  RunFlags run;
  std::string op;
  std::string dtype;
  std::vector<std::string> attributes;
};

int check_command(const CheckFlags& flags);
int sweep_command(SweepFlags flags);

}  // namespace optest::cli
