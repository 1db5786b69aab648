// The calls that `check` tries on matmul.

#include <algorithm>
#include <array>
#include <limits>
#include <utility>

#include "optest/op/rare_shapes.h"
#include "optest/ops/matmul/matmul.h"
#include "optest/tensor/rounding.h"

namespace optest::matmul {
namespace {

struct Sizes {
  int64_t m;
  int64_t k;
  int64_t n;
};

constexpr Sizes kRound = {64, 256, 128};
constexpr Sizes kRagged = {41, 173, 29};
constexpr Sizes kWide = {257, 131, 263};  // several tiles on every axis
// Large and aligned, as the matrix unit's path may need; also to tiles of 48, 96 and 192.
constexpr Sizes kWideAndRound = {384, 768, 384};
constexpr Sizes kDeep = {9, 1025, 17};  // several tiles of K, and a ragged last one
constexpr Sizes kDeeper = {3, 8193, 5};
constexpr Sizes kLong = {2, kLongLength, 3};

constexpr std::array<const char*, 2> kTransposes = {"transpose_a", "transpose_b"};

class Prober {
 public:
  explicit Prober(Probes& probes) : probes_(probes), dtype_(probes.dtype) {}

  void add_all() {
    add("round", kRound).vary_placement = true;
    add("ragged", kRagged).vary_placement = true;
    add_shapes();
    add_batches();
    add_attributes();
    for (const Sizes& sizes : {kRagged, kDeep, kDeeper, kLong}) {
      if (is_float(dtype_)) {
        add_float_runs(sizes);
      } else {
        add_integer_runs(sizes);
      }
    }
    if (is_float(dtype_)) add_float_values();
    probes_.add({"high_rank", {{Dims{2, 1, 1, 5, 1025}}, {Dims{1, 1, 3, 1025, 7}}}});
    add_special_paths();
    if (probes_.deep) add("many_rows", {kMillionsOfRows, 3, 2});
    add_factors();
  }

 private:
  Probe& add(const std::string& label, const Sizes& sizes, const std::optional<Pattern>& a = {},
             const std::optional<Pattern>& b = {}) {
    return probes_.add({label, {{Dims{sizes.m, sizes.k}, a}, {Dims{sizes.k, sizes.n}, b ? b : a}}});
  }

  // Those that change a shape keep to a few sizes, which add_attributes uses anyway.
  void add_factors() {
    const auto is_usual = [](const Probe& probe) {
      return std::ranges::any_of(std::array{kRagged, kDeep, kWide}, [&](const Sizes& sizes) {
        const auto is = [&](size_t i, int64_t rows, int64_t columns) {
          return probe.inputs[i].shape == (probe.attributes.contains(kTransposes[i])
                                               ? Dims{columns, rows}
                                               : Dims{rows, columns});
        };
        return is(0, sizes.m, sizes.k) && is(1, sizes.k, sizes.n);
      });
    };
    probes_.add_factor(Factor{[is_usual](Probe& probe) {
      if (!is_usual(probe) || probe.inputs.size() > 2) return;
      const Dims b = probe.inputs[1].shape.value_or(Dims{0, 0});
      probe.inputs.push_back({Dims{b[probe.attributes.contains(kTransposes[1]) ? 0 : 1]}});
    }});
    for (const size_t i : {0, 1}) {
      probes_.add_factor(Factor{[is_usual, i](Probe& probe) {
        ProbeInput& input = probe.inputs[i];
        if (!input.shape || !is_usual(probe) ||
            !probe.attributes.emplace(kTransposes[i], "true").second) {
          return;
        }
        std::iter_swap(input.shape->rbegin(), input.shape->rbegin() + 1);
        if (input.data) transpose_plants(*input.data);
      }});
    }
    if (is_float(dtype_) && dtype_ != DType::kFloat32) {
      probes_.add_factor(std::vector<AttributeTexts>{{{"out_dtype", "float32"}}});
    }
  }

  void add_shapes() {
    for (const Sizes& sizes : std::vector<Sizes>{{1, 1, 1},
                                                 {3, 7, 5},
                                                 {29, 173, 41},
                                                 {1, 173, 29},
                                                 {41, 173, 1},
                                                 {41, 1, 29},
                                                 kWide,
                                                 kWideAndRound,
                                                 {1031, 5, 523},
                                                 {1, 1025, 263},
                                                 kDeep,
                                                 kDeeper,
                                                 kLong,
                                                 {0, 7, 5},
                                                 {3, 0, 5},
                                                 {3, 7, 0},
                                                 {kManyRows, 3, 2},
                                                 {2, 3, kManyRows}}) {
      add("", sizes);
    }
    add("", {32, 32, 32}).vary_placement = true;
    for (const int64_t length : probes_.lengths()) {
      add("", {length, 19, 5});
      add("", {3, length, 5});
      add("", {3, 19, length});
      if (length <= 300) add("", {length, length, length});
    }
    for (int i = 0; probes_.deep && i < 16; ++i) {
      const Dims drawn = probes_.draw_shape(3, 20'000'000);
      add("drawn", {drawn[0], drawn[1], drawn[2]});
    }
    if (probes_.huge) add("huge", {kHugeLength / 1024 + 1, 1024, 1});
  }

  // Libraries have kernels of their own for these.
  void add_special_paths() {
    // Decoding has a few rows, beside weights that are whole tiles.
    for (const Sizes& sizes :
         std::vector<Sizes>{{1, 32, 128}, {2, 256, 32}, {4, 64, 256}, {8, 128, 64}, {16, 16, 16}}) {
      add("few_rows", sizes);
    }
    // A long K is split only where the result fills a tile of the matrix unit.
    add("long_and_tiled", {17, 32771, 19});
    // A grid's second and third axes end at 65,535.
    probes_.add({"many_batches", {{Dims{kManyRows, 2, 3}}, {Dims{kManyRows, 3, 2}}}});
    probes_.add({"many_batches", {{Dims{kManyRows, 2, 3}}, {Dims{3, 2}}, {Dims{2}}}});
  }

  void add_batches() {
    const std::vector<std::pair<Dims, Dims>> batches = {
        {{3}, {3}},       {{3}, {}},        {{}, {3}},        {{3}, {1}},    {{1}, {3}},
        {{2, 1}, {1, 3}}, {{1, 3}, {2, 1}}, {{2, 3}, {2, 1}}, {{3}, {2, 3}}, {{0}, {1}}};
    for (auto [a, b] : batches) {
      const bool alike = a == b;
      a.insert(a.end(), {5, 19});
      b.insert(b.end(), {19, 7});
      probes_.add({"batch", {{a}, {b}}}).vary_placement = alike;
      if (alike) probes_.add({"batch", {{a}, {b}, {Dims{7}}}});
    }
    probes_.add({"batch", {{Dims{2, 67, 173}}, {Dims{2, 173, 131}}}});
    probes_.add({"batch", {{Dims{521, 2, 3}}, {Dims{521, 3, 2}}}});
  }

  void add_attributes() {
    for (const Sizes& sizes : {kRagged, Sizes{32, 32, 32}, kDeep, kWide}) {
      for (const int flags : {1, 2, 3}) {
        Probe& probe = add("", sizes);
        for (const size_t i : {0, 1}) {
          if ((flags >> i & 1) == 0) continue;
          probe.attributes[kTransposes[i]] = "true";
          probe.inputs[i].shape = i == 0 ? Dims{sizes.k, sizes.m} : Dims{sizes.n, sizes.k};
        }
      }
      add("bias", sizes).inputs.push_back({Dims{sizes.n}});
    }
    for (const auto& [a, b] : {std::pair(Dims{3, 19, 5}, Dims{3, 7, 19}),
                               {{19, 5}, {3, 7, 19}},
                               {{3, 19, 5}, {7, 19}}}) {
      probes_.add(
          {"batch", {{a}, {b}, {Dims{7}}}, {{kTransposes[0], "true"}, {kTransposes[1], "true"}}});
    }
    probes_.add({"batch", {{Dims{19, 5}}, {Dims{3, 19, 7}}}, {{kTransposes[0], "true"}}});
    probes_.add({"batch", {{Dims{3, 5, 19}}, {Dims{7, 19}}}, {{kTransposes[1], "true"}}});
    add("bias", kRagged).inputs.push_back({Dims{1, kRagged.n}});
    add("bias", {3, 0, 5}).inputs.push_back({Dims{5}});
    // A kernel that splits K may add the bias to each part.
    add("bias", kDeeper).inputs.push_back({Dims{kDeeper.n}, Pattern::uniform(50, 100)});
    Probe& placed = add("bias", {3, 7, 5});
    placed.inputs.push_back({Dims{5}});
    placed.vary_placement = true;
    for (const DType result : is_float(dtype_) ? float_types() : DTypes{}) {
      if (result == dtype_) continue;
      for (const Sizes& sizes : {kRagged, kDeep}) {
        add("", sizes).attributes["out_dtype"] = name_of(result);
      }
    }
  }

  void add_float_runs(const Sizes& sizes) {
    add("ones", sizes, Pattern::constant(1), Pattern::constant(0.5));
    add("positive", sizes, Pattern::uniform(0.25, 1));
    add("far_end", sizes,
        Pattern::normal(0, 0.01).with({{9, {{}, -1}}, {-7, {{}, 5 * sizes.k / 8}}}),
        Pattern::uniform(1, 2));
  }

  // Pairs of these overflow 16 bits, and long runs of them the 24 bits of a float.
  void add_integer_runs(const Sizes& sizes) {
    add("least", sizes, Pattern::constant(-128));
    add("extremes", sizes, Pattern::constant(127), Pattern::mix({-128, -127}));
    add("positive", sizes, Pattern::uniform(100, 128));
  }

  void add_float_values() {
    const NumberFormat& format = format_of(dtype_);
    const Pattern normal = Pattern::normal(0, 1);
    std::vector<Number> diagonal(33, 0);
    diagonal.front() = 1;
    add("identity", {32, 32, 32}, normal, Pattern::cycle(diagonal));
    add("identity", {32, 32, 32}, Pattern::cycle(diagonal), normal);
    for (const auto& [label, value] : special_floats(dtype_)) {
      for (const Sizes& sizes : {kRagged, kDeep}) {
        add(label, sizes, normal.with(at_the_ends(value)), normal);
        add(label, sizes, normal, normal.with(at_the_ends(value)));
      }
      add(label, kRagged).inputs.push_back({Dims{kRagged.n}, normal.with({{value, {-1}}})});
    }
    // A tail of K that is padded in only one operand reads on into the other's next row or column.
    const double nan = std::numeric_limits<double>::quiet_NaN();
    add("nan_after_tail", kRagged, normal.with({{nan, {5, 0}}}), normal);
    add("nan_after_tail", kRagged, normal, normal.with({{nan, {0, 5}}}));
    // A kernel that skips zeros loses the NaN of zero times infinity.
    const Pattern sparse = Pattern::mix({0, 0, 0, 1}).with({{0, {0, {}}}});
    const Pattern infinite = normal.with(at_the_ends(std::numeric_limits<double>::infinity()));
    add("infinity", kRagged, sparse, infinite);
    add("infinity", kRagged, infinite, sparse);
    const Pattern subnormal = Pattern::spread(ulp_at(0, format), power_of_two(format.min_exponent));
    add("subnormal", kRagged, subnormal, Pattern::normal(0, 1000));
    add("subnormal", kRagged, Pattern::normal(0, 1000), subnormal);
    add("small", kRagged, Pattern::normal(0, 1e-3));
    add("magnitudes", kRagged, Pattern::spread(0x1p-8, 0x1p5));
    if (dtype_ == DType::kFloat16) {
      // Products and partial sums pass float16's range, and most results don't.
      add("large", {3, 7, 5}, Pattern::cycle({300, -300, 300, -300, 300, -300, 1}),
          Pattern::uniform(290, 310));
      add("large", kRagged, Pattern::normal(0, 100));
    } else {
      add("large", kRagged, Pattern::normal(0, 1e15));
      add("small", kRagged, Pattern::normal(0, 1e-12));
    }
  }

  Probes& probes_;
  DType dtype_;
};

}  // namespace

void add_probes(Probes& probes) { Prober(probes).add_all(); }

}  // namespace optest::matmul
