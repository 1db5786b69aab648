#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

#include "optest/accuracy/noise.h"
#include "optest/base/parallel.h"
#include "optest/base/simd.h"
#include "optest/ops/common/wide_product.h"
#include "optest/ops/matmul/matmul.h"
#include "optest/tensor/convert.h"
#include "optest/tensor/rounding.h"

namespace optest::matmul {
namespace {

// A part is a panel of one matrix of the output, built up from slices of K.
constexpr int64_t kPanelRows = 512;
constexpr int64_t kPanelColumns = kBlockSize;
constexpr int64_t kSlice = 256;

// The operands of one part, as plain matrices.
struct Panel {
  Box box;
  Tensor a;     // rows x k
  Tensor b;     // k x columns
  Tensor bias;  // columns, or absent
  int64_t rows;
  int64_t columns;
  int64_t depth;

  // Calls multiply(a, b, k) with packed slices, after setting each row of `sums` to the bias.
  template <class T, class Multiply>
  void accumulate(std::vector<T>& sums, Multiply multiply) const {
    sums.assign(rows * columns, 0);
    for (int64_t row = 0; row < rows && bias.present(); ++row) {
      bias.read(0, std::span(&sums[row * columns], columns));
    }
    thread_local std::vector<T> left;
    thread_local std::vector<T> right;
    for (int64_t first = 0; first < depth; first += kSlice) {
      const int64_t k = std::min(kSlice, depth - first);
      left.resize(rows * k);
      right.resize(k * columns);
      a.window({{0, first}, {rows, k}}).read(0, left);
      b.window({{first, 0}, {k, columns}}).read(0, right);
      multiply(left, right, k);
    }
  }
};

class Panels {
 public:
  explicit Panels(const Call& call)
      : call_(call), problem_(call.signature), grid_(Box::whole(call.output().shape), extents()) {}

  int64_t size() const { return grid_.size(); }

  Panel operator[](int64_t part) const {
    const Box box = grid_[part];
    const size_t axis = problem_.batch.size();
    const int64_t rows = box.shape[axis];
    const int64_t columns = box.shape[axis + 1];
    Panel panel{.box = box, .rows = rows, .columns = columns, .depth = problem_.k};
    panel.a =
        matrix(0, box, problem_.transpose_a).window({{box.starts[axis], 0}, {rows, problem_.k}});
    panel.b = matrix(1, box, problem_.transpose_b)
                  .window({{0, box.starts[axis + 1]}, {problem_.k, columns}});
    if (const Tensor& bias = call_.inputs[2]; bias.present()) {
      panel.bias =
          bias.broadcast_to({1, problem_.n}).window({{0, box.starts[axis + 1]}, {1, columns}});
    }
    return panel;
  }

 private:
  Dims extents() const {
    Dims panel(problem_.batch.size(), 1);
    panel.insert(panel.end(), {kPanelRows, kPanelColumns});
    return panel;
  }

  Tensor matrix(size_t input, const Box& box, bool transposed) const {
    const Tensor& operand = call_.inputs[input];
    Dims shape = problem_.batch;
    shape.insert(shape.end(), operand.shape().end() - 2, operand.shape().end());
    Layout layout = operand.layout().broadcast_to(shape);
    for (size_t axis = 0; axis < problem_.batch.size(); ++axis) {
      layout.offset += box.starts[axis] * layout.strides[axis];
    }
    const auto last = static_cast<int64_t>(shape.size()) - 1;
    return operand.with_layout(
        layout.permute(transposed ? Dims{last, last - 1} : Dims{last - 1, last}));
  }

  const Call& call_;
  Problem problem_;
  BoxGrid grid_;
};

// In the serial order, and in T's own arithmetic.
template <class T>
std::vector<T> plain_product(const Panel& panel) {
  std::vector<T> sums;
  panel.accumulate(sums, [&](const std::vector<T>& left, const std::vector<T>& right, int64_t k) {
    vectorised(
        [c = sums.data(), a = left.data(), b = right.data(), m = panel.rows, n = panel.columns, k] {
          for (int64_t i = 0; i < m; ++i) {
            for (int64_t p = 0; p < k; ++p) {
              const T factor = a[i * k + p];
#pragma omp simd
              for (int64_t j = 0; j < n; ++j) c[i * n + j] += factor * b[p * n + j];
            }
          }
        });
  });
  return sums;
}

// The products behind one output, for its second look.
class DotProduct {
 public:
  DotProduct(const Panel& panel, int64_t row, int64_t column, const Contract& contract)
      : contract_(contract),
        dtype_(panel.a.dtype()),
        a_(panel.a.window({{row, 0}, {1, panel.depth}}).to_doubles()),
        b_(panel.b.window({{0, column}, {panel.depth, 1}}).to_doubles()) {
    if (!panel.bias.present()) return;
    has_bias_ = true;
    bias_type_ = panel.bias.dtype();
    panel.bias.read(column, std::span(&bias_, 1));
  }

  double quick_slack(double value) const {
    double squares = bias_ * bias_;
    for (size_t i = 0; i < a_.size(); ++i) squares += a_[i] * b_[i] * a_[i] * b_[i];
    return SumNoise(contract_).quick(std::ssize(a_) + 1, squares, value);
  }

  bool is_excused(const OperatorLimit& limit) const {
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
  bool has_bias_ = false;
  double bias_ = 0;
};

// The product in double or, with `squared`, the sum of the squares of its terms.
void double_product(const Panel& panel, bool squared, std::vector<double>& sums) {
  const auto square = [](std::vector<double>& values) {
    for (double& value : values) value *= value;
  };
  bool first = true;
  panel.accumulate(sums, [&](std::vector<double>& left, std::vector<double>& right, int64_t k) {
    if (squared) {
      if (std::exchange(first, false)) square(sums);
      square(left);
      square(right);
    }
    wide::add_product(sums.data(), {left.data(), panel.rows, k}, {right.data(), k, panel.columns});
  });
}

void expect_floats(const Panel& panel, DType result, const Contract& contract,
                   const OperatorLimit& own_limit, ReferenceSink& sink) {
  // Half an ULP of a 16-bit result nearly always covers the noise, so the second product, of the
  // squares, is left to the few elements that need it.
  const bool with_squares = result == DType::kFloat32 && panel.depth > 0;
  const bool tf32 = contract.tf32 && panel.a.dtype() == DType::kFloat32;
  thread_local std::vector<double> sums;
  thread_local std::vector<double> squares;
  double_product(panel, false, sums);
  if (with_squares) double_product(panel, true, squares);

  const SumNoise noise(contract);
  const int64_t terms = panel.depth + (panel.bias.present() ? 1 : 0);
  std::array<double, kPanelColumns> slack;
  for (int64_t row = 0; row < panel.rows; ++row) {
    const std::span values(&sums[row * panel.columns], panel.columns);
    for (int64_t j = 0; j < panel.columns; ++j) {
      const double square = with_squares ? squares[row * panel.columns + j] : 0;
      slack[j] = noise.quick(terms, square, values[j]) + SumNoise::underflow(terms);
      if (tf32) slack[j] += 0x1p-9 * (std::abs(values[j]) + 2 * std::sqrt(square));
    }
    const auto second_look = [&](int64_t j, double got) -> Alternatives {
      const DotProduct dot(panel, row, j, contract);
      if (dot.is_excused(own_limit)) return {Alternative::unjudged()};
      const double quick = dot.quick_slack(values[j]);
      if (std::abs(got - values[j]) <= quick + ulp_at(values[j], format_of(result)) / 2) {
        return {{.value = values[j], .slack = quick}};
      }
      return dot.alternatives(values[j]);
    };
    sink.expect({row * panel.columns, values, std::span(slack.data(), panel.columns), second_look});
  }
}

void expect_integers(const Panel& panel, ReferenceSink& sink) {
  std::vector<int64_t> sums = plain_product<int64_t>(panel);
  for (int64_t& sum : sums) sum = wrap_to(DType::kInt32, sum);
  for (int64_t first = 0; first < std::ssize(sums); first += panel.columns) {
    sink.expect_integers(first, std::span(&sums[first], panel.columns));
  }
}

}  // namespace

Reference reference(const Call& call, const Contract& contract) {
  const Panels panels(call);
  const auto evaluate = [&, panels](int64_t part, ReferenceSink& sink) {
    const Panel panel = panels[part];
    sink.enter(Region::of(panel.box));
    if (is_float(call.output().dtype)) {
      expect_floats(panel, call.output().dtype, contract,
                    contract.limit_for(call.signature.op->name, call.signature.data_type()), sink);
    } else {
      expect_integers(panel, sink);
    }
  };
  return {panels.size(), evaluate, true};
}

void baseline(const Call& call, const Tensor& output) {
  const Panels panels(call);
  parallel_for(panels.size(), [&](int64_t part) {
    const Panel panel = panels[part];
    const std::vector<float> sums = plain_product<float>(panel);
    output.window(panel.box).write(0, sums);
  });
}

}  // namespace optest::matmul
