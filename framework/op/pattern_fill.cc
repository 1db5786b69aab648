// Draws the values of patterns. Only IEEE 754's basic operations are used, and no libm, so that
// a seed means the same data on every machine.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <numbers>
#include <numeric>

#include "optest/base/integers.h"
#include "optest/base/parallel.h"
#include "optest/base/simd.h"
#include "optest/op/pattern.h"
#include "optest/op/refusal.h"
#include "optest/tensor/convert.h"
#include "optest/tensor/minifloat.h"
#include "optest/tensor/philox.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

using Kind = Pattern::Kind;

constexpr int64_t kPiece = 1024;
constexpr double kRoundingShifter = 0x1.8p52;

// In (0, 1).
double unit_interval(uint32_t word) {
  return (static_cast<int32_t>(word ^ 0x80000000) + (0x1p31 + 0.5)) * 0x1p-32;
}

double portable_log2(double x) {
  constexpr uint64_t kRootHalf = 0x3FE6A09E667F3BCD;
  const uint64_t offset = std::bit_cast<uint64_t>(x) - kRootHalf;
  const auto m = std::bit_cast<double>((offset & ~uint64_t{0} >> 12) + kRootHalf);
  const double s = (m - 1) / (m + 1);
  double series = 0;
#pragma GCC unroll 8
  for (int k = 11; k >= 1; k -= 2) series = series * (s * s) + 2.0 / k;
  return (static_cast<int32_t>(offset >> 32) >> 20) + s * series * std::numbers::log2e;
}

double portable_exp2(double x) {
  const double shifted = x + kRoundingShifter;
  const double r = (x - (shifted - kRoundingShifter)) * std::numbers::ln2;
  double series = 1;
#pragma GCC unroll 10
  for (int k = 10; k >= 1; --k) series = 1 + series * r * (1.0 / k);
  return series * std::bit_cast<double>((std::bit_cast<uint64_t>(shifted) + 1023) << 52);
}

// For |x| <= pi/2.
double portable_sin(double x) {
  double series = 1;
#pragma GCC unroll 8
  for (int k = 14; k >= 2; k -= 2) series = 1 - series * (x * x) * (1.0 / (k * (k + 1)));
  return x * series;
}

class Filler {
 public:
  Filler(const Tensor& tensor, const Pattern& pattern, const Philox& philox)
      : tensor_(tensor),
        as_bits_(tensor.reinterpret(bits_type(tensor.dtype()))),
        pattern_(pattern),
        philox_(philox),
        dtype_(tensor.dtype()) {
    const Kind kind = pattern.kind;
    if (kind == Kind::kSpecial || kind == Kind::kValues || kind == Kind::kMix ||
        kind == Kind::kNear) {
      for (const Number& value : kind == Kind::kSpecial ? edge_values(dtype_) : pattern.arguments) {
        encoded_.push_back(value.encode(dtype_));
      }
    }
  }

  void fill_piece(int64_t first, int64_t count) const {
    const Kind kind = pattern_.kind;
    const bool linear = kind == Kind::kUniform || kind == Kind::kArange;
    if (kind == Kind::kNormal || kind == Kind::kLogUniform || (linear && is_float(dtype_))) {
      std::array<double, kPiece> reals;
      draw_reals(first, std::span(reals.data(), count));
      if (is_minifloat(dtype_)) {
        for (double& x : std::span(reals.data(), count)) x = within_range(x);
      }
      tensor_.write(first, std::span<const double>(reals.data(), count));
      return;
    }
    std::array<int64_t, kPiece> storage;
    const std::span bits(storage.data(), count);
    if (kind == Kind::kEvery) {
      const int64_t start =
          wrapping_add(first, pattern_.arguments.empty() ? 0 : pattern_.arguments[0].bits());
      vectorised([bits, start] {
        for (int64_t i = 0; i < std::ssize(bits); ++i) bits[i] = wrapping_add(start, i);
      });
    } else if (kind == Kind::kValues) {
      size_t next = first % encoded_.size();
      for (int64_t& element : bits) {
        element = static_cast<int64_t>(encoded_[next]);
        next = next + 1 == encoded_.size() ? 0 : next + 1;
      }
    } else {
      std::array<uint32_t, 2 * kPiece> words;
      philox_.fill(2 * first, std::span(words.data(), 2 * count));
      for (int64_t i = 0; i < count; ++i) {
        bits[i] = static_cast<int64_t>(
            draw_bits(first + i, uint64_t{words[2 * i + 1]} << 32 | words[2 * i]));
      }
    }
    if (dtype_ == DType::kBool) {
      for (int64_t& element : bits) element &= 1;
    }
    as_bits_.write(first, std::span<const int64_t>(bits));
  }

 private:
  // A minifloat's range is so small that ordinary draws would leave it, and turn into NaN.
  double within_range(double x) const {
    if (!is_minifloat(dtype_)) return x;
    const NumberFormat& format = format_of(dtype_);
    return format.has_sign ? std::clamp(x, -format.max, format.max)
                           : std::clamp(std::abs(x), ulp_at(0, format), format.max);
  }

  void draw_reals(int64_t first, std::span<double> reals) const {
    const Kind kind = pattern_.kind;
    const double a = pattern_.arguments[0].real();
    const double b = pattern_.arguments[1].real();
    const int64_t count = std::ssize(reals);
    double* out = reals.data();
    if (kind == Kind::kArange) {
      for (int64_t i = 0; i < count; ++i) out[i] = a + static_cast<double>(first + i) * b;
      return;
    }
    std::array<uint32_t, 2 * kPiece> storage;
    const int64_t words_each = kind == Kind::kNormal ? 2 : 1;
    philox_.fill(words_each * first, std::span(storage.data(), words_each * count));
    const uint32_t* words = storage.data();
    vectorised([=] {
      if (kind == Kind::kUniform) {
        for (int64_t i = 0; i < count; ++i) out[i] = a + (b - a) * unit_interval(words[i]);
      } else if (kind == Kind::kLogUniform) {
        const double octaves = portable_log2(b / a);
        for (int64_t i = 0; i < count; ++i) {
          out[i] = a * portable_exp2(octaves * unit_interval(words[i]));
        }
      } else {
        for (int64_t i = 0; i < count; ++i) {  // Box and Muller's transform
          const double square = -2 * std::numbers::ln2 * portable_log2(unit_interval(words[2 * i]));
          const double angle = (unit_interval(words[2 * i + 1]) - 0.5) * std::numbers::pi;
          out[i] = a + b * std::sqrt(square) * portable_sin(angle);
        }
      }
    });
  }

  uint64_t draw_bits(int64_t position, uint64_t random) const {
    const std::vector<Number>& arguments = pattern_.arguments;
    switch (pattern_.kind) {
      case Kind::kUniform: {
        const uint64_t width = wrapping_sub(arguments[1].bits(), arguments[0].bits());
        return arguments[0].bits() + (width == 0 ? 0 : random % width);
      }
      case Kind::kArange:
        return wrapping_add(arguments[0].bits(), wrapping_mul(position, arguments[1].bits()));

      case Kind::kMix:
        return encoded_[random % encoded_.size()];
      case Kind::kNear:
        if (is_minifloat(dtype_)) return draw_near_minifloat(random);
        return is_float(dtype_) ? draw_near_float(random) : draw_near_integer(random);
      case Kind::kSpread:
        return draw_spread(random);
      case Kind::kSpecial:
        return draw_special(random);
      case Kind::kDistinct:
        return draw_distinct(position);
      case Kind::kBits:
        return random;
      case Kind::kNormal:
      case Kind::kLogUniform:
      case Kind::kValues:
      case Kind::kEvery:
        break;
    }
    throw std::logic_error("fill_piece draws this kind of pattern itself");
  }

  uint64_t draw_special(uint64_t random) const {
    if (random >> 63 != 0) return encoded_[random % encoded_.size()];
    if (!is_float(dtype_)) return random;
    return Number(within_range(8 * unit_interval(static_cast<uint32_t>(random)) - 4))
        .encode(dtype_);
  }

  // The distance in ULP has a log scale, so that the point itself and its neighbours are common.
  uint64_t draw_near_float(uint64_t random) const {
    const NumberFormat& format = format_of(dtype_);
    const uint64_t sign_bit = uint64_t{1} << (format.bits - 1);
    const uint64_t point = encoded_[(random >> 40) % encoded_.size()];
    const auto scale = static_cast<int>((random >> 25 & 0x7FFF) % (format.fraction_bits + 3)) - 2;
    const auto steps =
        static_cast<int64_t>(random >> 1 & 0xFFFFFF & ((1ULL << std::max(scale, 0)) - 1));
    const int64_t magnitude =
        static_cast<int64_t>(point & (sign_bit - 1)) + (random % 2 == 0 ? steps : -steps);
    const uint64_t sign = (point & sign_bit) ^ (magnitude < 0 ? sign_bit : 0);
    return sign | std::min<uint64_t>(std::abs(magnitude), Number(format.max).encode(dtype_));
  }

  // Up to two numbers away. Neighbouring codes need not be neighbouring numbers.
  uint64_t draw_near_minifloat(uint64_t random) const {
    const Minifloat& codec = Minifloat::of(dtype_);
    const std::vector<double>& numbers = codec.numbers();
    const uint64_t point = encoded_[(random >> 40) % encoded_.size()];
    const double value = codec.decode(static_cast<uint8_t>(point));
    const int64_t steps = static_cast<int64_t>(random % 5) - 2;
    if (steps == 0 || std::isnan(value)) return point;
    const int64_t place = std::ranges::lower_bound(numbers, value) - numbers.begin() + steps;
    return codec.encode(numbers[std::clamp<int64_t>(place, 0, std::ssize(numbers) - 1)]);
  }

  uint64_t draw_near_integer(uint64_t random) const {
    const int64_t point = pattern_.arguments[(random >> 40) % encoded_.size()].bits();
    const int64_t moved = wrapping_add(point, static_cast<int64_t>(random % 7) - 3);
    const bool wraps = wrap_to(dtype_, moved) != moved ||
                       (std::abs(moved / 8) > 0 && (moved ^ point) < 0) ||
                       (!is_signed(dtype_) && (moved ^ point) < 0);
    return wraps ? point : moved;
  }

  uint64_t draw_spread(uint64_t random) const {
    const double low = pattern_.arguments[0].real();
    const double octaves = portable_log2(pattern_.arguments[1].real() / low);
    const double magnitude =
        low * portable_exp2(octaves * unit_interval(static_cast<uint32_t>(random)));
    const bool negative = random >> 63 != 0;
    if (is_float(dtype_)) {
      return Number(within_range(negative ? -magnitude : magnitude)).encode(dtype_);
    }
    auto whole = static_cast<uint64_t>(saturate_to(dtype_, magnitude));
    if (whole >> 32 != 0) whole ^= random >> 32 & 0xFFFF;  // A double's low bits would be zeros.
    return negative && is_signed(dtype_) ? 0 - whole : whole;
  }

  // Each line steps round the range from its own start, by its own stride.
  uint64_t draw_distinct(int64_t position) const {
    const int64_t axis = pattern_.arguments[0].bits();
    const auto range = static_cast<uint64_t>(pattern_.arguments[1].bits());
    const int64_t inner = dense_strides(tensor_.shape())[axis];
    const int64_t along = position / inner % tensor_.shape()[axis];
    std::array<uint32_t, 2> words{};
    philox_.fill(2 * (position - along * inner), words);
    uint64_t stride = words[0] % range;
    while (std::gcd(stride, range) != 1) ++stride;
    return (words[1] + stride * along) % range;
  }

  const Tensor& tensor_;
  Tensor as_bits_;
  const Pattern& pattern_;
  Philox philox_;
  DType dtype_;
  std::vector<uint64_t> encoded_;
};

}  // namespace

void fill(const Tensor& tensor, const Pattern& pattern, uint64_t seed, uint64_t stream) {
  pattern.check(tensor.dtype());
  if (pattern.kind == Kind::kDistinct &&
      static_cast<uint64_t>(pattern.arguments[0].bits()) >= tensor.rank()) {
    throw Error("{} names an axis that {} lacks", pattern.text(), tensor.spec().text());
  }
  const Filler filler(tensor, pattern, {.key = seed, .counter_high = stream});
  // Where elements share an address, the last one's value stays, so one thread writes them all.
  const int64_t range = tensor.layout().overlaps_itself() ? tensor.size() : 64 * kPiece;
  parallel_ranges(tensor.size(), range, [&](int64_t first, int64_t count) {
    for (int64_t done = 0; done < count; done += kPiece) {
      filler.fill_piece(first + done, std::min(kPiece, count - done));
    }
  });
  for (const PlantedValue& plant : pattern.plants) {
    fill(tensor.window(plant.box_in(tensor.shape())), Pattern::constant(plant.value), 0, 0);
  }
}

}  // namespace optest
