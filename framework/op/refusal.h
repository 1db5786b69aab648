#pragma once

#include <cstdint>
#include <utility>

#include "optest/base/error.h"
#include "optest/base/names.h"

namespace optest {

// Why a call is illegal. An `expect_error` case names one of these.
enum class Cause : uint8_t {
  kInputs,  // too many or too few
  kDType,
  kShape,  // ranks included
  kAxis,
  kAttribute,
  kIndex,    // out of range or repeated
  kValue,    // data for which the operator has no result
  kOverlap,  // of the output with itself
  kTile,
};
inline constexpr Names<Cause, 9> kCauseNames{
    "cause",
    {"inputs", "dtype", "shape", "axis", "attribute", "index", "value", "overlap", "tile"}};

class Refusal : public Error {
 public:
  template <class... Args>
  Refusal(Cause cause, fmt::format_string<Args...> message, Args&&... args)
      : Error(message, std::forward<Args>(args)...), cause_(cause) {}

  Cause cause() const { return cause_; }

 private:
  Cause cause_;
};

}  // namespace optest
