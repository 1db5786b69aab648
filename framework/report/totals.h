#pragma once

#include <cstdint>
#include <string>

#include "report.pb.h"

namespace optest {

struct Totals {
  int64_t passed = 0;
  int64_t failed = 0;
  int64_t skipped = 0;
  int64_t errors = 0;     // invalid cases and faulty files
  int64_t tolerated = 0;  // of the failed: less severe than --fail-on

  static Totals of(const pb::Report& report);
  std::string text() const;  // "N passed, N failed, N skipped"
  int exit_code() const;
};

}  // namespace optest
