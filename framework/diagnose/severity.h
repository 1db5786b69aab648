#pragma once

#include <cstdint>

#include "optest/base/names.h"

namespace optest {

// Internal: how much a failure matters, from least to most. docs/severity.md gives the rules.
enum class Severity : uint8_t {
  kNone,        // not a failure
  kConvention,  // wholly explained by a rule on which sound devices differ
  kImprecise,   // past its limit, but near
  kWrong,
};
inline constexpr Names<Severity, 4> kSeverityNames{"severity",
                                                   {"none", "convention", "imprecise", "wrong"}};

}  // namespace optest
