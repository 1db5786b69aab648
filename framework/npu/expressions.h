#pragma once

#include <type_traits>

#include "optest/npu/lanes.h"

// Arithmetic on Values. Each function issues the model's instructions and returns a new Value.
// A single row or column is broadcast to fit. What the vector unit lacks is composed from what it
// has, or handed to the scalar unit, so one kernel serves every chip.

namespace optest::npu {

// An operand: a Value or a constant, and the line of the kernel that wrote it.
class Term {
 public:
  Term(const Value& value, Here line = Here::current()) : value_(&value), line_(line) {}
  template <class Constant>
    requires std::is_convertible_v<Constant, Number>
  Term(Constant constant, Here line = Here::current()) : constant_(constant), line_(line) {}

  const Value* value() const { return value_; }
  const Number& constant() const { return constant_; }
  const Here& line() const { return line_; }

 private:
  const Value* value_ = nullptr;
  Number constant_;
  Here line_;
};

// One lane-wise instruction. At least one operand that is not a mask must be a Value.
Value apply(Op op, std::initializer_list<Term> operands);

inline Value operator+(const Term& a, const Term& b) { return apply(Op::kAdd, {a, b}); }
inline Value operator-(const Term& a, const Term& b) { return apply(Op::kSub, {a, b}); }
inline Value operator*(const Term& a, const Term& b) { return apply(Op::kMul, {a, b}); }
// Floats flush subnormals; integers truncate.
Value operator/(const Term& a, const Term& b);
Value operator-(const Value& x);
inline Value fma(const Term& a, const Term& b, const Term& c) { return apply(Op::kFma, {a, b, c}); }
inline Value max(const Term& a, const Term& b) { return apply(Op::kMax, {a, b}); }
inline Value min(const Term& a, const Term& b) { return apply(Op::kMin, {a, b}); }
Value abs(const Value& x);
inline Value sqrt(const Term& x) { return apply(Op::kSqrt, {x}); }
inline Value exp(const Term& x) { return apply(Op::kExp, {x}); }
inline Value ln(const Term& x) { return apply(Op::kLn, {x}); }
inline Value rint(const Term& x) { return apply(Op::kRint, {x}); }
inline Value floor(const Term& x) { return apply(Op::kFloor, {x}); }
inline Value ceil(const Term& x) { return apply(Op::kCeil, {x}); }
inline Value trunc(const Term& x) { return apply(Op::kTrunc, {x}); }

// Comparisons give int32 masks, of all ones or zero, which the bitwise operators combine.
inline Value operator<(const Term& a, const Term& b) { return apply(Op::kLess, {a, b}); }
inline Value operator<=(const Term& a, const Term& b) { return apply(Op::kLessEqual, {a, b}); }
inline Value operator>(const Term& a, const Term& b) { return b < a; }
inline Value operator>=(const Term& a, const Term& b) { return b <= a; }
inline Value equal(const Term& a, const Term& b) { return apply(Op::kEqual, {a, b}); }
inline Value select(const Term& mask, const Term& set, const Term& clear) {
  return apply(Op::kSelect, {mask, set, clear});
}

inline Value operator&(const Term& a, const Term& b) { return apply(Op::kAnd, {a, b}); }
inline Value operator|(const Term& a, const Term& b) { return apply(Op::kOr, {a, b}); }
inline Value operator^(const Term& a, const Term& b) { return apply(Op::kXor, {a, b}); }
inline Value operator~(const Value& x) { return x ^ -1; }
inline Value operator<<(const Term& a, const Term& b) { return apply(Op::kShiftLeft, {a, b}); }
inline Value operator>>(const Term& a, const Term& b) { return apply(Op::kShiftRight, {a, b}); }
inline Value mul_high(const Term& a, const Term& b) { return apply(Op::kMulHigh, {a, b}); }
// a < b, with int32 lanes read as unsigned.
inline Value below(const Value& a, const Value& b) { return (a ^ INT32_MIN) < (b ^ INT32_MIN); }

// Reinterpretation, which costs nothing.
inline Value as_int(const Value& x) { return x.alias(x.tile().as(DType::kInt32)); }
inline Value as_float(const Value& x) { return x.alias(x.tile().as(DType::kFloat32)); }

inline Value is_nan(const Value& x) { return ~equal(x, x); }
// `magnitude` with its sign flipped wherever the top bit of `signs` is set.
inline Value flip_sign(const Value& magnitude, const Value& signs) {
  return as_float(as_int(magnitude) ^ (as_int(signs) & INT32_MIN));
}
// x * 2^n for an int32 n in [-252, 254], in two steps so that neither factor overflows.
Value scale_by_power_of_two(const Value& x, const Value& n);

Value convert(const Value& x, DType dtype, ConvertMode mode = {}, Here line = Here::current());
Value constant(Lanes& lanes, Number number, DType dtype, int64_t rows, int64_t columns,
               Here line = Here::current());
inline Value constant_like(const Value& x, Number number, Here line = Here::current()) {
  return constant(x.lanes(), number, x.dtype(), x.rows(), x.columns(), line);
}
Value broadcast(const Value& x, int64_t rows, int64_t columns, Here line = Here::current());
Value transpose(const Value& x, Here line = Here::current());

// For a tile of `shape`, the int32 sum over the axes of index * step.
Value positions(Lanes& lanes, const Dims& shape, const Dims& steps, Here line = Here::current());
// Each lane's row or column number.
Value positions_along(const Value& x, Axis axis, Here line = Here::current());

// Combines along an axis, by add, mul, max or min, leaving one row or one column.
Value fold(Op op, const Value& x, Axis axis, Here line = Here::current());
Value gather(const Value& table, const Value& index, Axis axis, Here line = Here::current());

}  // namespace optest::npu
