#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gate.pb.h"
#include "optest/io/file.h"

namespace optest {

// How much worse a case may get.
struct Margins {
  double cycles_percent = 2;
  double time_percent = 10;
  double accuracy_factor = 2;
};

class GateLimits {
 public:
  // The same margins for every operator.
  GateLimits() = default;
  // Throws Error for a faulty file, or for a name that is neither a registered operator nor among
  // `other_operators`.
  GateLimits(const Path& path, std::vector<std::string> other_operators);

  Margins of(std::string_view op) const;

 private:
  pb::GateLimitsFile file_;
};

}  // namespace optest
