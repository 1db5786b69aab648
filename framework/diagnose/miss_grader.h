#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "optest/accuracy/rule.h"
#include "optest/diagnose/comparer.h"
#include "optest/diagnose/severity.h"

// Internal: the severity of one element that has missed its limit. docs/severity.md has the rules.

namespace optest {

// The special values that occur anywhere in a call's inputs.
struct SpecialInputs {
  bool nan = false;
  bool infinity = false;
  bool subnormal = false;

  static SpecialInputs of(const Call& call);
};

// Of the call's data and its output, the float type that has fewer bits, if that has at least 16.
DType coarser_type(const Signature& signature);

class MissGrader {
 public:
  MissGrader(const Call& call, const Tensor& output, const Limit& limit, SpecialInputs specials);

  Severity severity_of(const Compared& miss) const;
  // "a = 1, b = 2" for an elementwise operator, and otherwise nothing.
  std::string operands_text(int64_t position) const;

 private:
  struct Operand {
    std::string name;
    Tensor tensor;  // broadcast to the output's shape

    double at(int64_t position) const;
  };

  bool is_convention(const Compared& miss) const;
  bool is_flushed(const Compared& miss) const;
  bool follows_from_operands(const Compared& miss) const;
  bool is_near(const Compared& miss) const;
  void set_tolerances(const Call& call, const Tensor& output);

  const Limit& limit_;
  Rule rule_;
  bool moves_data_;
  bool elementwise_;
  SpecialInputs specials_;
  std::vector<Operand> operands_;
  // Of a unary function: its results at +0, the least normal number, -0 and minus that number.
  std::optional<std::array<double, 4>> around_subnormals_;

  // An error is near if it is within any of these.
  double relative_ = 0;  // of the result
  double absolute_ = 0;
  // The noise that 16-bit arithmetic has where float32's is the slack; but no more than a share
  // of the result, or of a typical one.
  double noise_gain_ = 0;
  double noise_cap_ = 0;
  double typical_ = 0;
};

}  // namespace optest
