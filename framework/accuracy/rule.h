#pragma once

#include <cstdint>

namespace optest {

// An operator's line in the default contract. Terms that depend on the data, such as a sum's
// rounding noise, come from its reference, as slack.
struct Rule {
  enum class Kind : uint8_t { kExact, kCorrectlyRounded, kWithinUlps };

  Kind kind = Kind::kExact;
  double ulps = 0;         // for float32 results
  double narrow_ulps = 0;  // for 16-bit results
  bool signed_zero = false;
  bool may_flush = true;
  bool may_overflow_early = false;
  bool rounds_twice = false;  // libraries store an intermediate in the output's type

  static constexpr Rule exact() { return {}; }
  static constexpr Rule moved() { return {.signed_zero = true, .may_flush = false}; }
  static constexpr Rule correctly_rounded() {
    return {.kind = Kind::kCorrectlyRounded, .ulps = 0.5, .narrow_ulps = 0.5, .signed_zero = true};
  }
  static constexpr Rule approximated(double ulps) {
    return {.kind = Kind::kWithinUlps, .ulps = ulps, .narrow_ulps = 2, .may_overflow_early = true};
  }
  // Computed in float32 and rounded once: the reference's slack bounds all but that rounding.
  static constexpr Rule rounded_once(double narrow_ulps = 0.5) {
    return {.kind = Kind::kWithinUlps,
            .ulps = 0.5,
            .narrow_ulps = narrow_ulps,
            .rounds_twice = narrow_ulps > 0.5};
  }

  constexpr Rule with_signed_zero() const {
    Rule rule = *this;
    rule.signed_zero = true;
    return rule;
  }
};

}  // namespace optest
