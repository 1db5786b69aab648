// Attention in double, one tile of scores at a time, with a running softmax.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "optest/base/simd.h"
#include "optest/ops/common/wide_math.h"
#include "optest/ops/common/wide_product.h"
#include "optest/ops/matmul/attention/noise.h"

namespace optest::attention {
namespace {

constexpr int64_t kRows = 192;
constexpr int64_t kKeys = 256;

// Some rows of one head.
//
// Their noise would cost two more products. So it is summed over a sample of the keys, which gives
// less than the whole limit, and the few results that need more get a second look.
class RowBlock {
 public:
  RowBlock(const Call& call, const Contract& contract, const Scoring& scoring, const Head& head,
           int64_t first_row, int64_t rows)
      : scoring_(scoring),
        head_(head),
        model_(call, contract, scoring),
        first_row_(first_row),
        rows_(rows),
        depth_(head.queries.shape()[1]),
        width_(call.signature.output_index == 0 ? call.output().shape.back() : 0),
        queries_(head.queries.window({{first_row, 0}, {rows, depth_}}).to_doubles()),
        states_(rows),
        sums_(rows * width_),
        variances_(rows * width_) {
    for (double& q : queries_) q *= scoring.scale;
    query_squares_ = queries_;
    square(query_squares_);
    const auto [first, end] = scoring.band.range(first_row, rows, head.key_count());
    const int64_t stride = std::clamp<int64_t>((end - first) / kKeys, 1, 8);
    for (int64_t key = first; key < end; key += kKeys) {
      const int64_t count = std::min(kKeys, end - key);
      add_keys(key, count, ceil_div(count, stride));
    }
  }

  // The exact result, and a slack that is within its limit. A negative column is the log-sum-exp.
  std::pair<double, double> result(int64_t row, int64_t column) const {
    const State& state = states_[row];
    if (state.total == 0) return {column < 0 ? -HUGE_VAL : 0, 0};
    if (column < 0) {
      const double deviation = std::sqrt(state.score_variance / 2) / state.total;
      return {state.top + std::log(state.total),
              NoiseModel::kDeviations * deviation + 4 * kRoundoff * std::abs(state.top)};
    }
    const double value = sums_[row * width_ + column] / state.total;
    // (v - value)^2 is at least 3/4 v^2 - 3 value^2.
    const double variance =
        variances_[row * width_ + column] - 3 * value * value * state.score_variance;
    const double deviation = std::sqrt(variance > 0 ? variance : 0) / state.total;
    return {value, NoiseModel::kDeviations * deviation + model_.of_quotient * std::abs(value)};
  }

 private:
  struct State {
    double top = -HUGE_VAL;
    double total = 0;  // of exp(score - top)
    double score_variance = 0;
  };

  static void square(std::span<double> values) {
    vectorised([values] {
      for (double& x : values) x *= x;
    });
  }

  // In eight chains, so that the order is the same on every processor.
  static double total_of(std::span<const double> values) {
    double total = 0;
    vectorised([values, &total] {
      std::array<double, 8> chains{};
      size_t i = 0;
      for (; i + chains.size() <= values.size(); i += chains.size()) {
#pragma omp simd
        for (size_t j = 0; j < chains.size(); ++j) chains[j] += values[i + j];
      }
      for (; i < values.size(); ++i) total += values[i];
      for (const double chain : chains) total += chain;
    });
    return total;
  }

  // The first `sampled` of the keys count towards the noise.
  void add_keys(int64_t first, int64_t count, int64_t sampled) {
    head_.read(&Run<Tensor>::keys, first, count, operand_);
    scores_.assign(rows_ * count, 0);
    wide::add_product(scores_.data(), {queries_.data(), rows_, depth_},
                      {operand_.data(), depth_, count, true});
    square(std::span(operand_).first(sampled * depth_));
    noise_.assign(rows_ * sampled, 0);
    wide::add_product(noise_.data(), {query_squares_.data(), rows_, depth_},
                      {operand_.data(), depth_, sampled, true});

    if (width_ > 0) head_.read(&Run<Tensor>::values, first, count, operand_);
    const bool finite = width_ == 0 || std::isfinite(total_of(operand_));
    for (int64_t row = 0; row < rows_; ++row) {
      const std::span scores(&scores_[row * count], count);
      const std::span noise(&noise_[row * sampled], sampled);
      cap(scores, noise);
      hide(row, first, scores);
      const std::vector<double> before =
          finite ? std::vector<double>() : std::vector(scores.begin(), scores.end());
      exponentiate(row, scores, noise);
      // A hidden key's value must not count, even as zero times NaN.
      for (int64_t key = 0; key < std::ssize(before); ++key) {
        for (int64_t d = 0; d < width_ && before[key] != -HUGE_VAL; ++d) {
          sums_[row * width_ + d] += scores[key] * operand_[key * width_ + d];
        }
      }
    }
    if (width_ == 0 || !finite) return;
    wide::add_product(sums_.data(), {scores_.data(), rows_, count},
                      {operand_.data(), count, width_});
    square(std::span(operand_).first(sampled * width_));
    wide::add_product(variances_.data(), {noise_.data(), rows_, sampled},
                      {operand_.data(), sampled, width_});
  }

  // Applies any softcap, and turns `noise` from sums of squared terms into variances of scores.
  void cap(std::span<double> scores, std::span<double> noise) const {
    vectorised([model = model_, scores, noise] {
#pragma omp simd
      for (size_t i = 0; i < noise.size(); ++i) {
        noise[i] = 2 * model.rounding * noise[i] + model.of_product(noise[i], scores[i]);
      }
    });
    if (scoring_.softcap == 0) return;
    for (double& score : scores) score /= scoring_.softcap;
    wide::tanh(scores, scores);
    for (size_t i = 0; i < noise.size(); ++i) noise[i] *= std::pow(1 - scores[i] * scores[i], 2);
    for (double& score : scores) score *= scoring_.softcap;
  }

  void hide(int64_t row, int64_t first_key, std::span<double> scores) const {
    const auto count = std::ssize(scores);
    if (head_.mask.present()) {
      std::array<double, kKeys> mask;
      head_.mask.read((first_row_ + row) * head_.mask.shape()[1] + first_key,
                      std::span(mask.data(), count));
      const bool keeps = head_.mask.dtype() == DType::kBool;
      for (int64_t i = 0; i < count; ++i) {
        scores[i] =
            mask[i] == (keeps ? 0 : -HUGE_VAL) ? -HUGE_VAL : scores[i] + (keeps ? 0 : mask[i]);
      }
    }
    const auto [first, end] = scoring_.band.range(first_row_ + row - first_key, 1, count);
    std::fill_n(scores.begin(), first, -HUGE_VAL);
    std::fill(scores.begin() + end, scores.end(), -HUGE_VAL);
  }

  // Scores become exp(score - top), and `noise` what each squared value adds to the variance.
  void exponentiate(int64_t row, std::span<double> scores, std::span<double> noise) {
    State& state = states_[row];
    double top = state.top;
    vectorised([&top, x = scores.data(), count = scores.size()] {
      double greatest = top;
#pragma omp simd reduction(max : greatest)
      for (size_t i = 0; i < count; ++i) greatest = x[i] > greatest ? x[i] : greatest;
      top = greatest;
      const double shift = greatest == -HUGE_VAL ? 0 : greatest;
#pragma omp simd
      for (size_t i = 0; i < count; ++i) x[i] -= shift;
    });
    if (top != state.top) rescale(row, std::exp(state.top - top));
    state.top = top;
    wide::exp(scores, scores);
    state.total += total_of(scores);

    const auto [first, end] = scoring_.band.range(first_row_ + row, 1, head_.key_count());
    const double of_share = 2 * model_.rounding + model_.of_sum(end - first) / 4;
    vectorised([of_softmax = model_.of_softmax, scores, noise] {
#pragma omp simd
      for (size_t i = 0; i < noise.size(); ++i) {
        const double of_score = (noise[i] + of_softmax) * scores[i] * scores[i];
        noise[i] = scores[i] == 0 ? 0 : of_score;
      }
    });
    state.score_variance += total_of(noise);
    vectorised([of_share, scores, noise] {
#pragma omp simd
      for (size_t i = 0; i < noise.size(); ++i) {
        noise[i] = 0.75 * noise[i] + of_share * scores[i] * scores[i];
      }
    });
  }

  void rescale(int64_t row, double factor) {
    states_[row].total *= factor;
    states_[row].score_variance *= factor * factor;
    vectorised([factor, width = width_, sums = sums_.data() + row * width_,
                variances = variances_.data() + row * width_] {
#pragma omp simd
      for (int64_t i = 0; i < width; ++i) {
        sums[i] *= factor;
        variances[i] *= factor * factor;
      }
    });
  }

  const Scoring& scoring_;
  const Head& head_;
  NoiseModel model_;
  int64_t first_row_;
  int64_t rows_;
  int64_t depth_;
  int64_t width_;                // 0 for the log-sum-exp
  std::vector<double> queries_;  // scaled
  std::vector<double> query_squares_;
  std::vector<State> states_;
  std::vector<double> sums_;
  std::vector<double> variances_;
  // Room for one tile. A thread keeps it, as fresh pages would cost more than filling them.
  static inline thread_local std::vector<double> operand_;  // the keys, and then the values
  static inline thread_local std::vector<double> scores_;
  static inline thread_local std::vector<double> noise_;
};

void expect_rows(const Call& call, const Contract& contract, const Scoring& scoring,
                 const Head& head, int64_t first_row, int64_t rows, ReferenceSink& sink) {
  const RowBlock block(call, contract, scoring, head, first_row, rows);
  const bool of_lse = call.signature.output_index != 0;
  const int64_t width = of_lse ? 1 : call.output().shape.back();
  Box box{head.origin, Dims(head.origin.size(), 1)};
  box.starts.back() += first_row;
  box.shape.back() = rows;
  if (!of_lse) {
    box.starts.push_back(0);
    box.shape.push_back(width);
  }
  sink.enter(Region::of(box));

  std::optional<ThoroughLook> thorough;
  std::array<double, kBlockSize> values;
  std::array<double, kBlockSize> slack;
  for (int64_t first = 0; first < rows * width; first += kBlockSize) {
    const size_t count = std::min(kBlockSize, rows * width - first);
    int64_t row = first / width;
    int64_t column = first % width;
    for (size_t i = 0; i < count; ++i) {
      std::tie(values[i], slack[i]) = block.result(row, of_lse ? -1 : column);
      if (++column < width) continue;
      column = 0;
      ++row;
    }
    const SecondLook second_look = [&](int64_t i, double /*got*/) {
      if (!thorough) thorough.emplace(call, contract, scoring, head);
      return thorough->at(first_row + (first + i) / width, of_lse ? -1 : (first + i) % width,
                          values[i]);
    };
    sink.expect({first, {values.data(), count}, {slack.data(), count}, std::cref(second_look)});
  }
}

}  // namespace

Reference reference(const Call& call, const Contract& contract, const Scoring& scoring,
                    int64_t heads, int64_t rows, std::function<Head(int64_t)> head_at) {
  if (call.output().size() == 0) return {};
  const int64_t blocks = ceil_div(rows, kRows);
  const auto evaluate = [&call, &contract, scoring, rows, blocks, head_at = std::move(head_at)](
                            int64_t part, ReferenceSink& sink) {
    const int64_t first_row = part % blocks * kRows;
    expect_rows(call, contract, scoring, head_at(part / blocks), first_row,
                std::min(kRows, rows - first_row), sink);
  };
  return {heads * blocks, evaluate, true};
}

}  // namespace optest::attention
