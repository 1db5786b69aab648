#include "optest/npu/alu.h"

#include <limits>
#include <span>
#include <type_traits>

#include "optest/base/simd.h"
#include "optest/npu/special_functions.h"
#include "optest/tensor/convert.h"
#include "optest/tensor/half.h"

namespace optest::npu {
namespace {

using Mask = int32_t;

constexpr Mask mask_if(bool condition) { return condition ? -1 : 0; }

template <Op Kind>
float float_lane(float a, float b, float c) {
  if constexpr (Kind == Op::kCopy) return a;
  if constexpr (Kind == Op::kAbs) return std::abs(a);
  if constexpr (Kind == Op::kSqrt) return std::sqrt(flushed(a));
  if constexpr (Kind == Op::kExp) return exp_instruction(a);
  if constexpr (Kind == Op::kLn) return ln_instruction(a);
  if constexpr (Kind == Op::kReciprocal) return coarse(flushed(1 / flushed(a)));
  if constexpr (Kind == Op::kRsqrt) return coarse(1 / std::sqrt(flushed(a)));
  if constexpr (Kind == Op::kRint) return std::nearbyint(a);
  if constexpr (Kind == Op::kFloor) return std::floor(a);
  if constexpr (Kind == Op::kCeil) return std::ceil(a);
  if constexpr (Kind == Op::kTrunc) return std::trunc(a);
  if constexpr (Kind == Op::kAdd) return a + b;
  if constexpr (Kind == Op::kSub) return a - b;
  if constexpr (Kind == Op::kMul) return a * b;
  if constexpr (Kind == Op::kDiv) return flushed(flushed(a) / flushed(b));
  if constexpr (Kind == Op::kMax) return std::isnan(a) ? a : (a >= b ? a : b);
  if constexpr (Kind == Op::kMin) return std::isnan(a) ? a : (a <= b ? a : b);
  if constexpr (Kind == Op::kFma) return std::fma(a, b, c);
}

template <Op Kind, class T>
T integer_lane(T a, T b) {
  using Bits = std::make_unsigned_t<T>;
  const auto x = static_cast<Bits>(a);
  const auto y = static_cast<Bits>(b);
  if constexpr (Kind == Op::kCopy) return a;
  if constexpr (Kind == Op::kAdd) return static_cast<T>(x + y);
  if constexpr (Kind == Op::kSub) return static_cast<T>(x - y);
  if constexpr (Kind == Op::kMul) return static_cast<T>(x * y);
  if constexpr (Kind == Op::kMax) return a > b ? a : b;
  if constexpr (Kind == Op::kMin) return a < b ? a : b;
  if constexpr (Kind == Op::kAnd) return a & b;
  if constexpr (Kind == Op::kOr) return a | b;
  if constexpr (Kind == Op::kXor) return a ^ b;
  if constexpr (Kind == Op::kShiftLeft) return static_cast<T>(y < 8 * sizeof(T) ? x << y : 0);
  if constexpr (Kind == Op::kShiftRight) return static_cast<T>(y < 8 * sizeof(T) ? x >> y : 0);
  if constexpr (Kind == Op::kMulHigh) return static_cast<T>(uint64_t{x} * y >> 32);
  if constexpr (Kind == Op::kDiv) {
    // Neither traps: a zero divisor gives 0, and MIN / -1 wraps.
    if (std::is_signed_v<T> && b == static_cast<T>(-1)) return static_cast<T>(0 - x);
    return b == 0 ? 0 : a / b;
  }
}

template <Op Kind, class T>
void run(void* to, const LaneSources& from, int64_t count) {
  using First = std::conditional_t<Kind == Op::kSelect, Mask, T>;
  using Result = std::conditional_t<is_comparison(Kind), Mask, T>;
  auto* out = static_cast<Result*>(to);
  const auto* a = static_cast<const First*>(from[0]);
  const auto* b = static_cast<const T*>(from[operand_count(Kind) > 1 ? 1 : 0]);
  const auto* c = static_cast<const T*>(from[operand_count(Kind) > 2 ? 2 : 0]);
  vectorised([=] {
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) {
      if constexpr (Kind == Op::kSelect) {
        const T set = b[i];
        const T clear = c[i];
        out[i] = a[i] != 0 ? set : clear;
      } else if constexpr (Kind == Op::kEqual) {
        out[i] = mask_if(a[i] == b[i]);
      } else if constexpr (Kind == Op::kLess) {
        out[i] = mask_if(a[i] < b[i]);
      } else if constexpr (Kind == Op::kLessEqual) {
        out[i] = mask_if(a[i] <= b[i]);
      } else if constexpr (std::is_same_v<T, float>) {
        out[i] = float_lane<Kind>(a[i], b[i], c[i]);
      } else {
        out[i] = integer_lane<Kind>(a[i], b[i]);
      }
    }
  });
}

// 16-bit lanes are computed in 32 bits and narrowed again.
template <Op Kind, class Wide>
void run_narrow(void* to, const LaneSources& from, int64_t count) {
  constexpr bool kIsFloat = std::is_same_v<Wide, float>;
  std::array<std::array<Wide, kMaxLanes>, 4> wide;
  LaneSources sources = from;
  for (size_t i = Kind == Op::kSelect ? 1 : 0; i < operand_count(Kind); ++i) {
    if constexpr (kIsFloat) {
      widen(DType::kFloat16, from[i], std::span(wide[i].data(), count));
    } else {
      std::copy_n(static_cast<const int16_t*>(from[i]), count, wide[i].data());
    }
    sources[i] = wide[i].data();
  }
  run<Kind, Wide>(is_comparison(Kind) ? to : wide[3].data(), sources, count);
  if constexpr (is_comparison(Kind)) return;
  if constexpr (kIsFloat) {
    narrow(std::span<const float>(wide[3].data(), count), DType::kFloat16, to);
  } else {
    std::copy_n(wide[3].data(), count, static_cast<int16_t*>(to));
  }
}

using LoopTable = std::array<std::array<LaneLoop, kDTypeCount>, kOpCount>;

template <class T, Op... Kinds>
void add_loops(LoopTable& table, DType dtype) {
  ((table[index_of(Kinds)][index_of(dtype)] = &run<Kinds, T>), ...);
}

template <class Wide, Op... Kinds>
void add_narrow_loops(LoopTable& table, DType dtype) {
  ((table[index_of(Kinds)][index_of(dtype)] = &run_narrow<Kinds, Wide>), ...);
}

LoopTable make_table() {
  using enum Op;
  LoopTable table{};
  add_loops<float, kAbs, kSqrt, kExp, kLn, kReciprocal, kRsqrt, kRint, kFloor, kCeil, kTrunc, kAdd,
            kSub, kMul, kDiv, kMax, kMin, kEqual, kLess, kLessEqual, kFma>(table, DType::kFloat32);
  add_narrow_loops<float, kAbs, kSqrt, kExp, kLn, kReciprocal, kRsqrt, kAdd, kSub, kMul, kDiv, kMax,
                   kMin, kEqual, kLess, kLessEqual>(table, DType::kFloat16);
  add_narrow_loops<int32_t, kAdd, kSub, kMul, kMax, kMin, kAnd, kOr, kXor, kEqual, kLess,
                   kLessEqual>(table, DType::kInt16);
  const auto add_integers = [&]<class T>(T, DType dtype) {
    add_loops<T, kAdd, kSub, kMul, kDiv, kMax, kMin, kAnd, kOr, kXor, kShiftLeft, kShiftRight,
              kEqual, kLess, kLessEqual>(table, dtype);
  };
  add_integers(int32_t{}, DType::kInt32);
  add_integers(int64_t{}, DType::kInt64);
  add_integers(uint64_t{}, DType::kUInt64);
  add_loops<int32_t, kMulHigh>(table, DType::kInt32);
  for (const DType dtype : known_types()) {
    visit_size(size_of(dtype), [&]<class T>(T) { add_loops<T, kCopy, kSelect>(table, dtype); });
  }
  return table;
}

template <Op Kind, int64_t Lanes, bool Half>
void reduce_trees(float* to, const float* from, int64_t count) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  constexpr float kExtreme = Kind == Op::kMax ? -kInfinity : kInfinity;
  constexpr float kNeutral = Kind == Op::kAdd ? -0.0F : kExtreme;
  vectorised([=] {
    for (int64_t first = 0; first < count; first += Lanes) {
      std::array<float, Lanes> tree;
      if (first + Lanes <= count) {
        std::copy_n(from + first, Lanes, tree.data());
      } else {
        tree.fill(kNeutral);
        std::copy_n(from + first, count - first, tree.data());
      }
#pragma GCC unroll 8
      for (int64_t width = Lanes / 2; width > 0; width /= 2) {
        for (int64_t i = 0; i < width; ++i) {
          const float node = float_lane<Kind>(tree[i], tree[i + width], 0);
          tree[i] = Half ? float16_to_float(float_to_float16(node)) : node;
        }
      }
      to[first / Lanes] = tree[0];
    }
  });
}

template <Op Kind>
void reduce_as(DType lane_type, void* to, const void* from, int64_t count) {
  if (lane_type == DType::kFloat32) {
    reduce_trees<Kind, kRepeatBytes / 4, false>(static_cast<float*>(to),
                                                static_cast<const float*>(from), count);
    return;
  }
  constexpr int64_t kLanes = kRepeatBytes / 2;
  for (int64_t first = 0; first < count; first += kLanes) {
    std::array<float, kLanes> wide{};
    const int64_t length = std::min(kLanes, count - first);
    widen(lane_type, static_cast<const uint16_t*>(from) + first, std::span(wide.data(), length));
    float result = 0;
    reduce_trees<Kind, kLanes, true>(&result, wide.data(), length);
    static_cast<uint16_t*>(to)[first / kLanes] = float_to_float16(result);
  }
}

}  // namespace

LaneLoop find_lane_loop(Op op, DType lane_type) {
  static const LoopTable table = make_table();
  return table[index_of(op)][index_of(lane_type)];
}

void reduce_repeats(Op op, DType lane_type, void* to, const void* from, int64_t count) {
  if (op == Op::kAdd) reduce_as<Op::kAdd>(lane_type, to, from, count);
  if (op == Op::kMax) reduce_as<Op::kMax>(lane_type, to, from, count);
  if (op == Op::kMin) reduce_as<Op::kMin>(lane_type, to, from, count);
}

}  // namespace optest::npu
