#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// The commands of run-op-test. Each returns the exit code, or throws Error for exit code 2.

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
  std::optional<std::string> baseline_backend;
  std::optional<std::string> report;
  std::optional<std::string> fail_on;
};

// For code that runs in a worker.
struct ForeignFlags {
  std::vector<std::string> operator_files;
  std::optional<std::string> python;
  std::optional<int> device;
  std::optional<double> timeout;
  std::string device_name;  // "cuda" in `--device cuda:1`
};

// Whether and how to time the cases.
struct PerfFlags {
  bool enabled = false;
  std::optional<std::string> against;
  std::optional<std::string> limits;
  std::optional<double> seconds;
  std::optional<double> peak_gbps;
  std::optional<double> peak_gflops;
  bool cold_caches = false;
};

struct RunFlags {
  CaseFlags cases;
  JudgeFlags judging;
  ForeignFlags foreign;
  std::string backend = "npu";
  bool backend_is_implied = false;  // as by --kernel, so a replay needs no --backend
  std::optional<std::string> trace;
  std::optional<int> repeats;
  bool list = false;
  bool quiet = false;
  PerfFlags perf;
  std::optional<std::string> shard;
  bool resume = false;
  uint32_t min_cases = 0;
};

struct CompareFlags {
  JudgeFlags judging;
  ForeignFlags foreign;
  std::string op;
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  std::vector<std::string> attributes;
  std::optional<std::string> dtype;
  std::optional<std::string> save;
};

struct ExportFlags {
  CaseFlags cases;
  ForeignFlags foreign;
  std::optional<std::string> contract;
  std::string to;
  std::string format = "npy";
};

struct AuditFlags {
  std::string file;
  std::vector<std::string> arguments;
  std::optional<int> stream;
  std::vector<std::string> references;
  int per_signature = 3;
  std::optional<std::string> save;
  CaseFlags cases;
  JudgeFlags judging;
  ForeignFlags foreign;
};

struct ListFlags {
  std::vector<std::string> ops;
  ForeignFlags foreign;
  bool markdown = false;
};

int run_command_line(int argc, char** argv);

int run_command(const RunFlags& flags);
int compare_command(const CompareFlags& flags);
int export_command(const ExportFlags& flags);
int audit_command(const AuditFlags& flags);
int list_command(const ListFlags& flags);

}  // namespace optest::cli
