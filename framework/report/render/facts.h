#pragma once

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "report.pb.h"

// Internal: what several renderings say of a run or a case.

namespace optest {

// Labels and values, such as "Seed" and "0".
std::vector<std::pair<std::string, std::string>> run_facts(const pb::Run& run);

// Why the report is not that of a whole run, or nothing.
std::string caveat_of(const pb::Report& report);

// A text baseline keeps only the name, which starts with the operator.
std::string operator_of(const pb::CaseResult& result);

// Either modelled or measured; `modelled` says which, and a rendering must too.
struct Speed {
  bool modelled = false;
  double seconds = 0;
  double bytes_per_second = 0;
  double operations_per_second = 0;
  double io_efficiency = 0;
  double compute_efficiency = 0;
  std::string bottleneck;
};
std::optional<Speed> speed_of(const pb::CaseResult& result);

}  // namespace optest
