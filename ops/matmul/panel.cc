#include "optest/ops/matmul/panel.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "optest/accuracy/noise.h"
#include "optest/ops/common/own_limit.h"
#include "optest/ops/common/wide_product.h"
#include "optest/tensor/convert.h"
#include "optest/tensor/rounding.h"

namespace optest::matmul {
namespace {

// From this depth on, a second look starts with a glance.
constexpr int64_t kDeepProduct = 1024;

// The products behind one output, for its second look.
class DotProduct {
 public:
  DotProduct(const Panel& panel, int64_t row, int64_t column, const Contract& contract)
      : contract_(contract), dtype_(panel.dtype), a_(panel.depth), b_(panel.depth) {
    panel.a({{row, 0}, {1, panel.depth}}, a_);
    panel.b({{0, column}, {panel.depth, 1}}, b_);
    if (panel.stored_b) {
      stored_b_.resize(panel.depth);
      panel.stored_b({{0, column}, {panel.depth, 1}}, stored_b_);
    }
    if (!panel.bias.present()) return;
    has_bias_ = true;
    bias_type_ = panel.bias.dtype();
    panel.bias.broadcast_to({panel.rows, panel.columns})
        .read(row * panel.columns + column, std::span(&bias_, 1));
  }

  // Whether a factor that is not finite meets a zero, which makes NaN only if they are multiplied.
  bool has_void_product() const {
    for (size_t i = 0; i < a_.size(); ++i) {
      if (!std::isfinite(a_[i]) && b_[i] == 0) return true;
    }
    return false;
  }

  bool has_infinity() const {
    const auto infinite = [](double x) { return std::isinf(x); };
    return std::ranges::any_of(a_, infinite) || std::ranges::any_of(b_, infinite);
  }

  // What multiplying by the stored b changes. It is not finite if storing overflows.
  double storing_error() const {
    double error = 0;
    for (size_t i = 0; i < stored_b_.size(); ++i) error += a_[i] * (stored_b_[i] - b_[i]);
    return std::abs(error);
  }

  double sum_of_squares() const {
    double squares = bias_ * bias_;
    for (size_t i = 0; i < a_.size(); ++i) squares += a_[i] * b_[i] * a_[i] * b_[i];
    return squares;
  }

  bool is_excused(const OperatorLimit& limit) const {
    if (limit.excused_inputs.empty()) return false;
    const auto excused = [&](double x) { return limit.excuses(dtype_, x); };
    return std::ranges::any_of(a_, excused) || std::ranges::any_of(b_, excused) ||
           (has_bias_ && limit.excuses(bias_type_, bias_));
  }

  Alternatives alternatives(double value) const {
    Alternatives others = {with_factors([](double x) { return x; }, bias_)};
    others.front().value = value;
    if (contract_.tf32 && dtype_ == DType::kFloat32) {
      for (const Rounding mode :
           {Rounding::kNearestAway, Rounding::kNearestEven, Rounding::kTruncate}) {
        others.push_back(with_factors([mode](double x) { return keep_ten_bits(x, mode); }, bias_));
      }
    }
    if (contract_.tf32x3 && dtype_ == DType::kFloat32) {
      others.push_back(split_in_two(others.front()));
      // The low part of an infinite factor is inf - inf.
      if (!std::isfinite(value)) others.push_back({.value = std::nan("")});
    }
    if (contract_.flush_subnormals || contract_.flushes(dtype_)) others.push_back(flushed());
    return others;
  }

 private:
  static double keep_ten_bits(double x, Rounding mode) {
    const double step = ulp_at(x, format_of(DType::kFloat32)) * 0x1p13;
    return round_to_integral(x / step, mode) * step;
  }

  template <class Prepare>
  Alternative with_factors(Prepare prepare, double bias) const {
    std::vector<double> terms(a_.size() + 1, bias);
    for (size_t i = 0; i < a_.size(); ++i) terms[i + 1] = prepare(a_[i]) * prepare(b_[i]);
    const auto [slack, may_overflow] =
        SumNoise(contract_).thorough(std::ssize(terms), [&](int64_t first, std::span<double> out) {
          std::copy_n(terms.begin() + first, out.size(), out.begin());
        });
    if (may_overflow) return Alternative::unjudged();
    double sum = 0;
    for (const double term : terms) sum += term;
    return {.value = sum, .slack = slack};
  }

  // 3xTF32 splits each factor into two TF32 parts, and drops the product of the low parts. That and
  // the rounding of the low parts cost each product less than 2^-20 + 2 * 2^-21 of itself. Errors
  // of both signs add up as a random walk; those that share the sign of their term follow the sum.
  Alternative split_in_two(Alternative plain) const {
    double squares = 0;
    double flushed_low_parts = 0;
    for (size_t i = 0; i < a_.size(); ++i) {
      squares += a_[i] * b_[i] * a_[i] * b_[i];
      flushed_low_parts += 0x1p-126 * (std::abs(a_[i]) + std::abs(b_[i]));
    }
    plain.slack += 0x1p-19 * (std::abs(plain.value) + 2 * std::sqrt(squares)) + flushed_low_parts;
    return plain;
  }

  // A device may flush some factors and keep others, so each such product is slack.
  Alternative flushed() const {
    const auto flush = [&](double x) { return contract_.flushed(dtype_, x); };
    Alternative other = with_factors(flush, contract_.flushed(bias_type_, bias_));
    if (other.kind == Alternative::Kind::kUnjudged) return other;
    other.kind = Alternative::Kind::kFlushed;
    other.slack += SumNoise::flushing(std::ssize(a_) + 1);
    for (size_t i = 0; i < a_.size(); ++i) {
      if (flush(a_[i]) != a_[i] || flush(b_[i]) != b_[i]) other.slack += std::abs(a_[i] * b_[i]);
    }
    return other;
  }

  const Contract& contract_;
  DType dtype_;
  DType bias_type_ = DType::kFloat32;
  std::vector<double> a_;
  std::vector<double> b_;
  std::vector<double> stored_b_;
  bool has_bias_ = false;
  double bias_ = 0;
};

// The product with that b in double or, with `squared`, the sum of the squares of its terms.
void double_product(const Panel& panel, const MatrixReader& b, bool squared,
                    std::vector<double>& sums) {
  constexpr int64_t kSlice = 256;
  const auto prepare = [squared](std::vector<double>& values) {
    if (!squared) return;
    for (double& value : values) value *= value;
  };
  sums.assign(panel.rows * panel.columns, 0);
  if (panel.bias.present()) panel.bias.broadcast_to({panel.rows, panel.columns}).read(0, sums);
  prepare(sums);
  thread_local std::vector<double> left;
  thread_local std::vector<double> right;
  for (int64_t first = 0; first < panel.depth; first += kSlice) {
    const int64_t k = std::min(kSlice, panel.depth - first);
    left.resize(panel.rows * k);
    right.resize(k * panel.columns);
    panel.a({{0, first}, {panel.rows, k}}, left);
    b({{first, 0}, {k, panel.columns}}, right);
    prepare(left);
    prepare(right);
    wide::add_product(sums.data(), {left.data(), panel.rows, k}, {right.data(), k, panel.columns});
  }
}

double scaling_slack(const Panel& panel, double value, double squares) {
  if (panel.scalings == 0) return 0;
  return static_cast<double>(panel.scalings) * kRoundoff *
         (std::abs(value) + 2 * std::sqrt(squares));
}

// The rule allows half the ULP at the exact value, but such a slack may reach a higher binade.
double with_coarser_rounding(double slack, double value, DType result) {
  const NumberFormat& format = format_of(result);
  return slack + (ulp_at(std::abs(value) + slack, format) - ulp_at(value, format)) / 2;
}

// A part of one output's slack, from its first few products. It settles most doubts, and spares
// the walk down a whole column of b, which misses the cache at every step.
double slack_at_a_glance(const Panel& panel, int64_t row, int64_t column, double value,
                         const SumNoise& noise) {
  std::array<double, 256> a;
  std::array<double, 256> b;
  const int64_t count = std::min(std::ssize(a), panel.depth / 8);
  panel.a({{row, 0}, {1, count}}, std::span(a).first(count));
  panel.b({{0, column}, {count, 1}}, std::span(b).first(count));
  double squares = 0;
  for (int64_t i = 0; i < count; ++i) squares += a[i] * b[i] * a[i] * b[i];
  return noise.quick(panel.depth + 1, squares, value);
}

Alternatives look_again(const Panel& panel, const DotProduct& dot, double value, double got,
                        DType result, const Contract& contract) {
  const double storing = dot.storing_error();
  if (panel.padded && dot.has_void_product()) return {Alternative::unjudged()};
  if (std::isfinite(value) && !std::isfinite(storing)) return {Alternative::unjudged()};
  // An infinite scale gives infinity or NaN, depending on when it is applied.
  if (panel.scalings > 0 && dot.has_infinity()) return {Alternative::unjudged()};
  const double squares = dot.sum_of_squares();
  const double more = panel.scalings > 0 ? storing + scaling_slack(panel, value, squares) : 0;
  const double quick = SumNoise(contract).quick(panel.depth + 1, squares, value) + more;
  if (std::abs(got - value) <= quick + ulp_at(value, format_of(result)) / 2) {
    return {{.value = value, .slack = quick}};
  }
  Alternatives others = dot.alternatives(value);
  for (Alternative& other : others) {
    other.slack += more;
    if (storing > 0) other.slack = with_coarser_rounding(other.slack, value, result);
  }
  return others;
}

void expect_floats(const Panel& panel, const std::vector<double>& sums, DType result,
                   const Contract& contract, const OperatorLimit& own_limit, ReferenceSink& sink) {
  // Half an ULP of a 16-bit result nearly always covers the noise, so the second product, of the
  // squares, is left to the few elements that need it.
  const bool with_squares = result == DType::kFloat32 && panel.depth > 0;
  const bool tf32 = contract.tf32 && panel.dtype == DType::kFloat32;
  thread_local std::vector<double> squares;
  thread_local std::vector<double> of_stored;
  if (with_squares) double_product(panel, panel.b, true, squares);
  if (panel.stored_b) double_product(panel, panel.stored_b, false, of_stored);

  const SumNoise noise(contract);
  const int64_t terms = panel.depth + (panel.bias.present() ? 1 : 0);
  std::array<double, kPanelColumns> slack;
  for (int64_t row = 0; row < panel.rows; ++row) {
    const int64_t first = row * panel.columns;
    const std::span values(&sums[first], panel.columns);
    for (int64_t j = 0; j < panel.columns; ++j) {
      const double square = with_squares ? squares[first + j] : 0;
      slack[j] = noise.quick(terms, square, values[j]) + SumNoise::underflow(terms) +
                 scaling_slack(panel, values[j], square);
      if (tf32) slack[j] += 0x1p-9 * (std::abs(values[j]) + 2 * std::sqrt(square));
      if (panel.stored_b && std::isfinite(of_stored[first + j])) {
        slack[j] += std::abs(of_stored[first + j] - values[j]);
      }
    }
    const auto second_look = [&](int64_t j, double got) -> Alternatives {
      if (panel.depth >= kDeepProduct && std::isfinite(values[j])) {
        const double least = slack_at_a_glance(panel, row, j, values[j], noise);
        if (std::abs(got - values[j]) <= least + ulp_at(values[j], format_of(result)) / 2) {
          return {{.value = values[j], .slack = least}};
        }
      }
      const DotProduct dot(panel, row, j, contract);
      if (dot.is_excused(own_limit)) return {Alternative::unjudged()};
      return look_again(panel, dot, values[j], got, result, contract);
    };
    sink.expect({first, values, std::span(slack.data(), panel.columns), second_look});
  }
}

// A double holds any sum of int8 products exactly.
void expect_integers(const Panel& panel, const std::vector<double>& sums, ReferenceSink& sink) {
  std::array<int64_t, kPanelColumns> wrapped;
  for (int64_t first = 0; first < std::ssize(sums); first += panel.columns) {
    for (int64_t j = 0; j < panel.columns; ++j) {
      wrapped[j] = wrap_to(DType::kInt32, static_cast<int64_t>(sums[first + j]));
    }
    sink.expect_integers(first, std::span(wrapped.data(), panel.columns));
  }
}

}  // namespace

MatrixReader reader_of(const Tensor& matrix) {
  return [matrix](const Box& box, std::span<double> values) { matrix.window(box).read(0, values); };
}

void expect_panel(const Panel& panel, const Call& call, const Contract& contract,
                  ReferenceSink& sink) {
  thread_local std::vector<double> sums;
  double_product(panel, panel.b, false, sums);
  if (!is_float(call.output().dtype)) return expect_integers(panel, sums, sink);
  expect_floats(panel, sums, call.output().dtype, contract, own_limit_of(call, contract), sink);
}

}  // namespace optest::matmul
