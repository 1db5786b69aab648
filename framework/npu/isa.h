#pragma once

#include <cstdint>
#include <source_location>

#include "optest/base/names.h"

// The vocabulary of the modelled machine. docs/npu-model.md describes it.

namespace optest::npu {

// Instructions take this as a defaulted last argument, so a fault can name the kernel's line.
using Here = std::source_location;

inline constexpr int64_t kBlockBytes = 32;
inline constexpr int64_t kRepeatBytes = 256;
inline constexpr int64_t kFractalRows = 16;

enum class Unit : uint8_t { kVector, kCube };

enum class Space : uint8_t { kUb, kL1, kL0A, kL0B, kL0C };
inline constexpr size_t kSpaceCount = 5;
inline constexpr Names<Space, kSpaceCount> kSpaceNames{"scratchpad",
                                                       {"UB", "L1", "L0A", "L0B", "L0C"}};

// Pipes run concurrently, and each runs its own instructions in order.
enum class Pipe : uint8_t { kCopyIn, kLoad, kVector, kCube, kCopyOut, kScalar };
inline constexpr size_t kPipeCount = 6;
inline constexpr Names<Pipe, kPipeCount> kPipeNames{
    "pipe", {"copy-in", "L1-to-L0", "vector", "cube", "copy-out", "scalar"}};

enum class Route : uint8_t {
  kGlobalToUb,
  kGlobalToL1,
  kUbToGlobal,
  kL0CToGlobal,
  kL1ToL0A,
  kL1ToL0B
};
inline constexpr size_t kRouteCount = 6;

enum class Op : uint8_t {
  // One operand.
  kCopy,
  kAbs,
  kSqrt,
  kExp,
  kLn,
  kReciprocal,  // coarse
  kRsqrt,       // coarse
  kRint,
  kFloor,
  kCeil,
  kTrunc,
  // Two operands. max and min propagate NaN; integer div truncates; shifts are logical.
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMax,
  kMin,
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,
  kMulHigh,  // the high half of an unsigned 32-bit product
  // Comparisons write an int32 mask: all ones or zero.
  kEqual,
  kLess,
  kLessEqual,
  // Three operands.
  kFma,
  kSelect,  // mask, then the values for set and for clear
  // Not lane by lane: each is a function of Core.
  kConvert,
  kReduce,
  kBroadcast,
  kIota,
  kTranspose,
  kGather,
  kScatter,
  kMatmul,
};
inline constexpr size_t kOpCount = 36;
inline constexpr Names<Op, kOpCount> kOpNames{
    "instruction",
    {"copy",      "abs",        "sqrt",       "exp",         "ln",       "reciprocal",
     "rsqrt",     "rint",       "floor",      "ceil",        "trunc",    "add",
     "sub",       "mul",        "div",        "max",         "min",      "and",
     "or",        "xor",        "shift_left", "shift_right", "mul_high", "equal",
     "less",      "less_equal", "fma",        "select",      "convert",  "reduce",
     "broadcast", "iota",       "transpose",  "gather",      "scatter",  "matmul"}};

constexpr bool is_comparison(Op op) { return op >= Op::kEqual && op <= Op::kLessEqual; }

constexpr size_t operand_count(Op op) {
  if (op < Op::kAdd) return 1;
  return op < Op::kFma ? 2 : 3;
}

template <class Enum>
constexpr size_t index_of(Enum value) {
  return static_cast<size_t>(value);
}

}  // namespace optest::npu
