#pragma once

#include <map>
#include <string>

#include "optest/suite/case.h"
#include "report.pb.h"

namespace optest {

// Each hang costs a whole time-out, and each crash a new worker. An operator that has had several
// has failed anyway, so its further cases are not worth that.
class CircuitBreaker {
 public:
  // Why the case is to be skipped, or nothing. `so_far` only ever grows between calls.
  std::string reason_to_skip(const Case& test, const pb::Report& so_far);

 private:
  struct Accidents {
    int hangs = 0;
    int crashes = 0;
  };
  std::map<std::string, Accidents> by_operator_;
  int counted_ = 0;
};

}  // namespace optest
