#pragma once

#include <optional>
#include <string>
#include <vector>

// The commands that read reports. Each returns the exit code, or throws Error for exit code 2.

namespace optest::cli {

struct GateFlags {
  std::string report;
  std::optional<std::string> baseline;
  std::optional<std::string> limits;
  bool update = false;
};

struct ReportFlags {
  GateFlags inputs;
  std::optional<std::string> html;
  std::optional<std::string> markdown;
  std::optional<std::string> json;
  std::optional<std::string> csv;
  std::optional<std::string> junit;
};

struct MergeFlags {
  std::vector<std::string> shards;
  std::string report;
  std::optional<std::string> limits;
};

int gate_command(const GateFlags& flags);
int report_command(const ReportFlags& flags);
int merge_command(const MergeFlags& flags);

}  // namespace optest::cli
