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

enum class Accumulator : uint8_t { kFloat32, kTruncatingFloat32, kFloat16, kBFloat16 };
enum class Ties : uint8_t { kFirst, kLast, kAny };

// The calls that a clause of a contract is about.
struct Scope {
  std::vector<std::string> operators;  // all, if empty
  DTypes dtypes;                       // of the data; all, if empty

  bool covers(std::string_view op, DType dtype) const;
};

// A kind of special input, whose results a contract may leave unjudged.
enum class InputClass : uint8_t { kNan, kInfinity, kMinusInfinity, kSubnormal, kZero };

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
  // Elementwise operators: an error of this times the first operand's magnitude is allowed too.
  std::optional<double> absolute_times_input;
  // Multiplies the part of the limit that is derived from the data, such as a sum's noise.
  std::optional<double> noise_factor;
  std::optional<bool> any_zero_sign;
  // Results that are computed from an input of one of these classes are not judged.
  std::vector<InputClass> excused_inputs;
  std::vector<std::string> outputs;  // that it is about; all, if empty

  bool excludes(double x) const {
    return (domain_min && x < *domain_min) || (domain_max && x > *domain_max);
  }
  // Whether an input x of that type is of an excused class.
  bool excuses(DType dtype, double x) const;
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
  // The first three are wrong outputs of that severity or a lesser one.
  enum class Kind : uint8_t {
    kWrong,
    kImprecise,
    kConvention,
    kNotRefused,
    kError,
    kCrash,
    kHang,
    kStrayWrite,
    kChangedInput,
  };

  std::string case_glob;
  std::string reason;
  std::vector<Kind> kinds;  // empty if the clause names none
};

// One `device` clause: the fields of Contract that it sets, and the calls that it sets them for.
struct DeviceRules {
  Scope scope;
  std::optional<bool> flush_subnormals;
  std::optional<bool> flush_float16;
  std::optional<bool> fast_math;
  std::optional<bool> tf32;
  std::optional<bool> tf32x3;
  std::optional<bool> max_ignores_nan;
  std::optional<Accumulator> accumulator;
  std::optional<Ties> ties;
  std::optional<Ties> sort_ties;
  std::optional<bool> random_by_distribution;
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
  bool tf32x3 = false;          // a float32 product may be the sum of three TF32 products
  Ties sort_ties = Ties::kAny;  // which of equal values topk ranks ahead
  // Clauses that are not yet in the fields above, as they hold for some calls only. See for_call.
  std::vector<DeviceRules> scoped_rules;

  static std::vector<std::string> preset_names() { return {"default", "ieee", "relaxed"}; }
  static std::optional<Contract> preset(std::string_view name);

  // Adds a `device` clause. Where several cover a call and set one field, the last wins.
  void declare(const DeviceRules& rules);
  // This contract with the scoped rules that cover such a call applied, and none left. A reference
  // reads only the plain fields, so it is given this. It has no known failures.
  Contract for_call(std::string_view op, DType dtype) const;

  bool flushes(DType dtype) const;
  // `value`, or zero of its sign if it is a subnormal of `dtype` that the device may flush.
  double flushed(DType dtype, double value) const;
  // All of `limits` that cover the call, in one. Where several set a field, the last wins.
  // Those that name outputs count only for an `output` among them.
  OperatorLimit limit_for(std::string_view op, DType dtype,
                          std::string_view output = "output") const;
};

}  // namespace optest
