#include "optest/problem/draw_patterns.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "optest/base/parallel.h"
#include "optest/base/text.h"
#include "optest/op/pattern.h"

namespace optest {
namespace {

// SplitMix64's finaliser.
uint64_t mixed(uint64_t a, uint64_t b) {
  uint64_t x = a + 0x9E3779B97F4A7C15 * (b + 1);
  x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9;
  x = (x ^ x >> 27) * 0x94D049BB133111EB;
  return x ^ x >> 31;
}

// One element: its usual value, and its place. A row runs along the last axis.
struct Element {
  double x;  // normal, or uniform in [0, 1)
  int64_t index;
  int64_t columns;
  int64_t rows;
  int64_t long_extent;  // of the longest of the other axes, which is likely a sequence
  int64_t long_stride;
  uint64_t key;

  int64_t column() const { return index % columns; }
  int64_t row() const { return index / columns; }
  int64_t step() const { return index / long_stride % long_extent; }
  // In [0, 1), and the same for the same `group`.
  double chance(int64_t group) const {
    return static_cast<double>(mixed(key, group) >> 11) * 0x1p-53;
  }
  int pick(int64_t group, int count) const { return static_cast<int>(chance(group) * count); }
  bool is_chosen_column(int64_t group) const {
    return column() == static_cast<int64_t>(mixed(key, group) % columns);
  }
  // A vector has no rows to tell apart, so there each element stands for one.
  int64_t line() const { return rows > 1 ? row() : index; }
  bool in_some_lines() const { return line() == 1 || (line() > 1 && chance(line()) < 0.3); }
  int64_t block() const { return row() * columns + column() / (int64_t{32} << row() % 4); }
  double along_row() const { return fraction(column(), columns); }
  double along_steps() const { return rows > 1 ? fraction(step(), long_extent) : along_row(); }
  double with_sign(double magnitude) const { return std::copysign(magnitude, x); }

  static double fraction(int64_t place, int64_t count) {
    return count > 1 ? static_cast<double>(place) / static_cast<double>(count - 1) : 1;
  }
};

enum Kinds : uint8_t { kForNormal = 1, kForUniform = 2, kForInteger = 4, kForPermutation = 8 };
constexpr uint8_t kForRange = kForUniform | kForInteger;

struct DrawPattern {
  std::string_view name;
  uint8_t kinds;
  std::string_view phrase;
  double (*value)(const Element&);
};

using E = const Element&;

constexpr std::array kThresholds = {5.0, 10.0, 17.0, 20.0, 45.0, 88.0, 104.0};

const std::vector<DrawPattern> kPatterns = {
    {"signed", 0, "has both signs", [](E e) { return e.x; }},
    {"wide", kForNormal, "is 5 times as wide as drawn", [](E e) { return 5 * e.x; }},
    {"large", kForNormal, "is large (30 times as drawn)", [](E e) { return 30 * e.x; }},
    {"larger", kForNormal, "is large (300 times as drawn)", [](E e) { return 300 * e.x; }},
    {"huge", kForNormal, "is huge (up to 10^4)",
     [](E e) { return std::clamp(3000 * e.x, -1e4, 1e4); }},
    {"small", kForNormal, "is small (0.003 times as drawn)", [](E e) { return 3e-3 * e.x; }},
    {"tiny", kForNormal, "is tiny (3e-5 times as drawn)", [](E e) { return 3e-5 * e.x; }},
    {"spread", kForNormal, "has magnitudes from 2^-20 to 2^12",
     [](E e) { return std::ldexp(e.x, e.pick(e.index, 32) - 20); }},
    {"thresholds", kForNormal, "lies near 10, 20, 45 and 88, where exp runs out of range",
     [](E e) { return e.with_sign(kThresholds.at(e.pick(e.index, 7)) + std::abs(e.x) - 0.7); }},
    {"positive", kForNormal, "is all positive", [](E e) { return 0.5 + std::abs(e.x); }},
    {"negative", kForNormal, "is all negative", [](E e) { return -1 - 2 * std::abs(e.x); }},
    {"above", kForNormal, "lies near 100", [](E e) { return 100 + e.x; }},
    {"below", kForNormal, "lies near -100", [](E e) { return -100 + e.x; }},
    {"far_above", kForNormal, "lies near 1,000", [](E e) { return 1000 + 4 * e.x; }},
    {"far_below", kForNormal, "lies near -10^4", [](E e) { return -1e4 + 8 * std::abs(e.x); }},
    {"zeros", kForNormal, "is all zeros", [](E) { return 0.0; }},
    {"ones", kForNormal, "is all ones", [](E) { return 1.0; }},
    {"integers", kForNormal, "holds a few whole numbers, and so many ties",
     [](E e) { return std::clamp(std::round(e.x), -2.0, 2.0) + 0.0; }},
    {"halves", kForNormal, "holds midpoints between integers, up to 127",
     [](E e) { return e.with_sign(e.column() % 32 == 0 ? 127 : e.pick(e.index, 127) + 0.5); }},
    {"binades", kForNormal, "has its greatest values just either side of a power of two",
     [](E e) {
       const double top = 1 + (e.pick(e.block(), 3) - 1) * 0x1p-6;
       return std::ldexp(std::clamp(e.x, -top, top), e.pick(~e.block(), 8) - 4);
     }},
    {"zero_rows", kForNormal, "has some rows of zeros",
     [](E e) { return e.in_some_lines() ? 0 : e.x; }},
    {"zero_blocks", kForNormal, "has some blocks of zeros",
     [](E e) { return e.chance(e.block()) < 0.4 ? 0 : e.x; }},
    {"sparse", kForNormal, "is mostly zeros",
     [](E e) { return e.chance(e.index) < 0.9 ? 0 : e.x; }},
    {"outliers", kForNormal, "has outlier channels",
     [](E e) { return e.is_chosen_column(0) || e.chance(e.column()) < 0.01 ? 400 * e.x : e.x; }},
    {"row_scales", kForNormal, "has rows of very different scales",
     [](E e) { return std::ldexp(e.x, e.pick(e.line(), 17) - 10); }},
    {"block_scales", kForNormal, "has blocks of very different scales",
     [](E e) { return std::ldexp(e.x, e.pick(e.index / 32, 13) - 8); }},
    {"first_peak", kForNormal, "peaks at the start of each row",
     [](E e) { return e.column() == 0 ? 60 + e.x : e.x; }},
    {"last_peak", kForNormal, "peaks at the end of each row",
     [](E e) { return e.column() == e.columns - 1 ? 60 + e.x : e.x; }},
    {"one_peak", kForNormal, "peaks once in each row",
     [](E e) { return e.is_chosen_column(e.row()) ? 60 + e.x : e.x; }},
    {"last_rows", kForNormal, "is far larger in its last rows",
     [](E e) { return e.along_steps() == 1 ? 40 * e.x : e.x; }},
    {"rising", kForNormal, "rises along each row",
     [](E e) { return 40 * e.along_row() - 20 + e.x / 8; }},
    {"falling", kForNormal, "falls along each row",
     [](E e) { return 100 - 200 * e.along_row() + e.x; }},
    {"rising_rows", kForNormal, "rises from row to row",
     [](E e) { return 20 * e.along_steps() - 10 + e.x; }},
    {"falling_rows", kForNormal, "falls from row to row",
     [](E e) { return 30 - 60 * e.along_steps() + e.x; }},

    {"low", kForRange, "is all at the low end of its range", [](E) { return 0.0; }},
    {"high", kForRange, "is all at the high end of its range", [](E) { return 1.0; }},
    {"ends", kForRange, "is at both ends of its range", [](E e) { return e.x < 0.5 ? 0.0 : 1.0; }},
    {"some_low", kForRange, "is partly at the low end of its range",
     [](E e) { return e.index == 1 || e.chance(e.index) < 0.3 ? 0 : e.x; }},
    {"some_high", kForRange, "is partly at the high end of its range",
     [](E e) { return e.index == 0 || e.chance(e.index) < 0.3 ? 1 : e.x; }},
    {"low_rows", kForRange, "has some rows at the low end of its range",
     [](E e) { return e.in_some_lines() ? 0 : e.x; }},
    {"low_start", kForRange, "starts each row at the low end of its range",
     [](E e) { return e.along_row() < 0.7 ? 0 : e.x; }},
    {"high_start", kForRange, "starts each row at the high end of its range",
     [](E e) { return e.along_row() < 0.7 ? 1 : e.x; }},
    {"skewed", kForRange, "crowds at the low end of its range",
     [](E e) { return std::ldexp(e.x, -e.pick(e.index, 16)); }},
    {"same", kForRange, "is one value throughout", [](E e) { return e.chance(0); }},
    {"repeats", kForRange, "repeats a few values",
     [](E e) { return e.chance(e.pick(~e.index, 3)); }},
    {"sorted", kForRange | kForPermutation, "is in ascending order",
     [](E e) { return Element::fraction(e.index, e.rows * e.columns); }},
    {"reversed", kForInteger | kForPermutation, "is in descending order",
     [](E e) { return 1 - Element::fraction(e.index, e.rows * e.columns); }},
    {"edges", kForInteger, "lies at and beside multiples of 16", [](E e) { return e.x; }},
};

const DrawPattern* find_pattern(std::string_view name) {
  const auto found = std::ranges::find(kPatterns, name, &DrawPattern::name);
  return found == kPatterns.end() ? nullptr : &*found;
}

bool serves(const DrawPattern& pattern, DrawKind kind) {
  constexpr std::array<uint8_t, 5> kMasks = {kForNormal, kForUniform, kForNormal | kForUniform,
                                             kForInteger, kForPermutation};
  return (pattern.kinds & kMasks.at(static_cast<size_t>(kind))) != 0 ||
         (pattern.kinds == 0 && kind == DrawKind::kSigned);
}

void apply(const DrawPattern& pattern, const Tensor& values, uint64_t key) {
  const Dims& shape = values.shape();
  Element place{.columns = shape.empty() ? 1 : shape.back(), .long_extent = 1, .key = key};
  place.rows = values.size() / place.columns;
  place.long_stride = place.columns;
  const Dims strides = dense_strides(shape);
  for (size_t axis = 0; axis + 1 < shape.size(); ++axis) {
    if (shape[axis] < place.long_extent) continue;
    place.long_extent = shape[axis];
    place.long_stride = strides[axis];
  }
  parallel_ranges(values.size(), 1 << 16, [&](int64_t first, int64_t count) {
    std::vector<double> piece(count);
    values.read(first, piece);
    Element element = place;
    for (int64_t i = 0; i < count; ++i) {
      element.x = piece[i];
      element.index = first + i;
      piece[i] = pattern.value(element);
    }
    values.write(first, piece);
  });
}

// From fractions of the range.
std::vector<int64_t> integers_at(const std::vector<double>& fractions, const DrawRequest& draw,
                                 bool at_edges, uint64_t key) {
  const uint64_t span = static_cast<uint64_t>(draw.high) - static_cast<uint64_t>(draw.low);
  std::vector<int64_t> integers;
  integers.reserve(fractions.size());
  for (const double fraction : fractions) {
    const double place = fraction * (static_cast<double>(span) + 1);
    const uint64_t distance =
        place >= static_cast<double>(span) ? span : static_cast<uint64_t>(place);
    auto value = static_cast<int64_t>(static_cast<uint64_t>(draw.low) + distance);
    if (at_edges && std::abs(value / 2) < int64_t{1} << 61) {
      const uint64_t random = mixed(key, integers.size());
      const int64_t multiple = int64_t{16} << random % 4;
      value =
          (value + multiple / 2) / multiple * multiple + static_cast<int64_t>(random / 4 % 3) - 1;
    }
    integers.push_back(std::clamp(value, draw.low, draw.high));
  }
  return integers;
}

std::vector<int64_t> order_of(const std::vector<double>& keys) {
  std::vector<int64_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t i) { return keys[i]; });
  return order;
}

}  // namespace

std::vector<std::string> patterns_for(DrawKind kind) {
  std::vector<std::string> names;
  for (const DrawPattern& pattern : kPatterns) {
    if (serves(pattern, kind)) names.emplace_back(pattern.name);
  }
  return names;
}

bool is_pattern_for(DrawKind kind, std::string_view pattern) {
  const DrawPattern* found = find_pattern(pattern);
  return found != nullptr && serves(*found, kind);
}

bool leaves_range(std::string_view pattern) {
  const DrawPattern* found = find_pattern(pattern);
  return found != nullptr && found->kinds <= kForNormal;
}

std::string pattern_phrase(std::string_view pattern) {
  if (const DrawPattern* found = find_pattern(pattern)) return std::string(found->phrase);
  std::vector<std::string> known;
  known.reserve(kPatterns.size());
  for (const DrawPattern& each : kPatterns) known.emplace_back(each.name);
  throw Error("{}", unknown_name("pattern", pattern, known));
}

Tensor draw_values(const DrawRequest& draw, std::string_view pattern, uint64_t seed,
                   uint64_t stream) {
  const DrawPattern* chosen = is_pattern_for(draw.kind, pattern) ? find_pattern(pattern) : nullptr;
  const bool real = draw.kind != DrawKind::kInteger && draw.kind != DrawKind::kPermutation;
  const bool normal =
      draw.kind == DrawKind::kNormal || (chosen != nullptr && leaves_range(pattern));
  Tensor values = Tensor::empty(real && !draw.wide ? DType::kFloat32 : DType::kFloat64, draw.shape);
  fill(values, normal ? Pattern::normal(0, 1) : Pattern::uniform(0.0, 1.0), seed, stream);
  const uint64_t key = mixed(seed, stream);
  if (chosen != nullptr && values.size() > 0) apply(*chosen, values, key);
  if (real) return values;
  Tensor integers = Tensor::empty(DType::kInt64, draw.shape);
  integers.write(0, draw.kind == DrawKind::kPermutation
                        ? order_of(values.to_doubles())
                        : integers_at(values.to_doubles(), draw, pattern == "edges", key));
  return integers;
}

}  // namespace optest
