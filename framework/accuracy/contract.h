#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "optest/tensor/dtype.h"

namespace optest {

// The unit roundoff of float32: `u` in docs/accuracy.md.
inline constexpr double kRoundoff = 0x1p-24;

enum class Accumulator : uint8_t { kFloat32, kTruncatingFloat32, kFloat16 };
enum class Ties : uint8_t { kFirst, kLast, kAny };

// The calls that a clause of a contract is about.
struct Scope {
  std::vector<std::string> operators;  // all, if empty
  DTypes dtypes;                       // of the data; all, if empty

  bool covers(std::string_view op, DType dtype) const;
};

// A device's own limit for some operators, in place of the default.
struct OperatorLimit {
  Scope scope;
  std::optional<double> ulps;
  std::optional<double> absolute;
  // Elements whose first operand lies outside are not judged.
  std::optional<double> domain_min;
  std::optional<double> domain_max;
  std::optional<bool> allow_bias;
  std::string reason;

  bool excludes(double x) const {
    return (domain_min && x < *domain_min) || (domain_max && x > *domain_max);
  }
};

// The inputs that a kernel takes. Other cases are skipped.
struct Restriction {
  Scope scope;
  bool unsupported = false;
  bool dense_only = false;
  std::vector<size_t> ranks;  // any, if empty
  int64_t multiple_of = 1;    // of each input's last extent
  std::string reason;
};

struct KnownFailure {
  std::string case_glob;
  std::string reason;
};

// What a device promises. The defaults here are the `default` preset.
struct Contract {
  std::string name = "default";
  std::string digest;            // of a contract file's clauses; empty for a preset
  bool flush_subnormals = true;  // of float32 and bfloat16
  bool flush_float16 = false;
  bool fast_math = false;
  bool tf32 = false;
  bool max_ignores_nan = false;
  Accumulator accumulator = Accumulator::kFloat32;
  Ties ties = Ties::kFirst;             // which of equal extremes argmax and argmin name
  bool random_by_distribution = false;  // and not bit for bit
  std::vector<OperatorLimit> limits;
  std::vector<Restriction> restrictions;
  std::vector<KnownFailure> known_failures;

  static std::vector<std::string> preset_names() { return {"default", "ieee", "relaxed"}; }
  static std::optional<Contract> preset(std::string_view name);

  bool flushes(DType dtype) const;
  // `value`, or zero of its sign if it is a subnormal of `dtype` that the device may flush.
  double flushed(DType dtype, double value) const;
  // All of `limits` that cover the call, in one. Where several set a field, the last wins.
  OperatorLimit limit_for(std::string_view op, DType dtype) const;
};

}  // namespace optest
