// Rounding to whole numbers and to decimals.

#include <cmath>

#include "optest/ops/elementwise/elementwise.h"

namespace optest::elementwise {
namespace {

const Pattern kAroundZero = Pattern::uniform(-50, 50);

// Ties, and where the fractions and the integer types end.
const std::vector<double> kWholeAndHalf = {1.5,    2.5,       3,      3.5,    126.5,
                                           1023.5, 4194304.5, 0x1p23, 0x1p31, 0x1p63};

const bool kCeil = add({
    .name = "ceil",
    .data = {kAroundZero},
    .rule = Rule::correctly_rounded(),
    .reference = [](double x) { return std::ceil(x); },
    .kernel = [](const Value& x) { return ceil(x); },
    .hard_points = kWholeAndHalf,
});

const bool kFloor = add({
    .name = "floor",
    .data = {kAroundZero},
    .rule = Rule::correctly_rounded(),
    .reference = [](double x) { return std::floor(x); },
    .kernel = [](const Value& x) { return floor(x); },
    .hard_points = kWholeAndHalf,
});

const bool kTrunc = add({
    .name = "trunc",
    .data = {kAroundZero},
    .rule = Rule::correctly_rounded(),
    .reference = [](double x) { return std::trunc(x); },
    .kernel = [](const Value& x) { return trunc(x); },
    .hard_points = kWholeAndHalf,
});

// Multiplies by 10^decimals, or divides by it, always with a whole power of ten.
class DecimalScale {
 public:
  static constexpr int64_t kMostDecimals = 37;  // keeps the power within float32

  explicit DecimalScale(const Attributes& attributes) : decimals_(attributes.integer("decimals")) {
    for (int64_t i = 0; i < std::abs(decimals_); ++i) power_ *= 10;
  }

  bool is_one() const { return decimals_ == 0; }
  template <class T>
  T up(const T& x) const {
    return decimals_ >= 0 ? x * power_ : x / power_;
  }
  template <class T>
  T down(const T& x) const {
    return decimals_ >= 0 ? x / power_ : x * power_;
  }

 private:
  int64_t decimals_;
  double power_ = 1;
};

// Scaling in float32 may carry a value that is nearly a tie to its other side.
Alternatives either_neighbour(const Suspect& x) {
  const DecimalScale scale(x.signature.attributes);
  const double scaled = scale.up(x.a);
  const double below = std::floor(scaled);
  if (scale.is_one() || !(std::abs(scaled - below - 0.5) <= 3 * kRoundoff * std::abs(scaled))) {
    return {};
  }
  return {{.value = scale.down(below)}, {.value = scale.down(below + 1)}};
}

const bool kRound = add({
    .name = "round",
    .attributes = {{"decimals", AttributeKind::kInt, "0"}},
    .data = {kAroundZero},
    .reference =
        [](const Block& block) {
          const DecimalScale scale(block.attributes());
          for (size_t i = 0; i < block.size(); ++i) {
            block.y[i] = scale.down(std::nearbyint(scale.up(block.a[i])));
          }
        },
    .alternatives = either_neighbour,
    .kernel =
        [](const Operands& in) {
          const DecimalScale scale(in.attributes());
          if (scale.is_one()) return rint(in[0]);
          // From 2^23 on there is nothing left to round, and scaling may have overflowed.
          const Value scaled = scale.up(in[0]);
          return select(abs(scaled) < 0x1p23, scale.down(rint(scaled)), in[0]);
        },
    .hard_points = kWholeAndHalf,
    .variants =
        [](DType) {
          return std::vector<AttributeTexts>{
              {}, {{"decimals", "1"}}, {{"decimals", "3"}}, {{"decimals", "-1"}}};
        },
    .adjust =
        [](Operator& op) {
          op.rule = [](const Signature& signature) {
            const bool whole = signature.attributes.integer("decimals") == 0;
            return whole ? Rule::correctly_rounded() : Rule::approximated(2);
          };
          op.infer = [](const Signature& signature) {
            const int64_t decimals = signature.attributes.integer("decimals");
            constexpr int64_t kMost = DecimalScale::kMostDecimals;
            if (decimals < -kMost || decimals > kMost) {
              throw Refusal(Cause::kAttribute, "decimals={} is not within +-{}", decimals, kMost);
            }
            return signature.input(0);
          };
        },
});

}  // namespace
}  // namespace optest::elementwise
