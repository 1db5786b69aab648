#include "optest/ops/matmul/attention/noise.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "optest/accuracy/noisy.h"
#include "optest/ops/common/own_limit.h"

namespace optest::attention {
namespace {

constexpr double squared(double x) { return x * x; }

// The root mean square of a rounding's relative error, as a share of its greatest.
constexpr double kTypicalRounding = 0.425;
// Past this, a float32 score has no fraction left.
constexpr double kGreatestScore = 0x1p24;

constexpr double kTf32Unit = 0x1p-10;  // a whole ULP, as TF32 may truncate

double unit_of(DType dtype, const Contract& contract) {
  if (is_low_precision(dtype)) return power_of_two(-format_of(dtype).fraction_bits - 1);
  if (contract.tf32) return kTf32Unit;
  return contract.tf32x3 ? 0x1p-20 : kRoundoff;
}

}  // namespace

NoiseModel::NoiseModel(const Call& call, const Contract& contract, const Scoring& scoring)
    : unit(unit_of(call.signature.data_type(), contract)),
      rounding(squared(kTypicalRounding * unit)),
      sum_(squared(0.3 * SumNoise::roundoff(contract.accumulator))),
      product_(sum_ * static_cast<double>(call.inputs[0].shape().back()) + squared(kRoundoff)) {
  const DType dtype = call.signature.data_type();
  const NumberFormat& format = format_of(dtype);
  vanishing =
      power_of_two(format.min_exponent - (contract.flushes(dtype) ? 0 : format.fraction_bits + 1));
  // A bound counts as three deviations. tanh is often made of exp, and then errs absolutely.
  const Arithmetic math(contract, DType::kFloat32);
  const double of_tanh = contract.fast_math ? 0x1p-11 : 8 * kRoundoff;
  of_softmax = squared(math.exp(0).noise / 3) + squared(scoring.softcap * of_tanh / 3);
  of_quotient = unit + math.reciprocal(1).noise + kRoundoff;
}

ThoroughLook::ThoroughLook(const Call& call, const Contract& contract, const Scoring& scoring,
                           const Head& head)
    : call_(call),
      contract_(contract),
      scoring_(scoring),
      head_(head),
      model_(call, contract, scoring),
      own_limit_(own_limit_of(call, contract)),
      count_(head.key_count()),
      depth_(head.queries.shape()[1]) {
  head.read(&Run<Tensor>::keys, 0, count_, keys_);
  head.read(&Run<Tensor>::values, 0, count_, values_);
}

// An infinity becomes NaN or stays, depending on the order in which a kernel meets it.
bool ThoroughLook::is_doubtful(double x) const {
  return std::isinf(x) ||
         (!own_limit_.excused_inputs.empty() && own_limit_.excuses(call_.signature.data_type(), x));
}

void ThoroughLook::move_to(int64_t row) {
  row_ = row;
  query_ = head_.queries.window({{row, 0}, {1, depth_}}).to_doubles();
  std::vector<double> mask(count_, 0);
  if (head_.mask.present()) head_.mask.read(row * count_, mask);
  const bool keeps = head_.mask.present() && head_.mask.dtype() == DType::kBool;
  const auto [first, end] = scoring_.band.range(row, 1, count_);
  unjudged_ = std::ranges::any_of(query_, [&](double x) { return is_doubtful(x); });
  may_be_nan_ = false;
  weights_.clear();
  std::vector<double> variances;
  for (int64_t key = 0; key < count_; ++key) {
    double product = 0;
    double squares = 0;
    double sizes = 0;
    for (int64_t d = 0; d < depth_; ++d) {
      const double k = keys_[key * depth_ + d];
      product += query_[d] * k * scoring_.scale;
      squares += squared(query_[d] * k * scoring_.scale);
      sizes += squared(query_[d]) + squared(k);
    }
    // Kernels may hide a key by adding -infinity, and then its NaN gets through.
    if (key < first || key >= end || (keeps ? mask[key] == 0 : mask[key] == -HUGE_VAL)) {
      may_be_nan_ |= !std::isfinite(product);
      continue;
    }
    unjudged_ |= std::abs(product) > kGreatestScore || mask[key] == HUGE_VAL ||
                 std::any_of(&keys_[key * depth_], &keys_[key * depth_] + depth_,
                             [&](double x) { return is_doubtful(x); });
    const double bent = scoring_.softcap > 0 ? std::tanh(product / scoring_.softcap) : 0;
    const double score =
        (scoring_.softcap > 0 ? scoring_.softcap * bent : product) + (keeps ? 0 : mask[key]);
    weights_.push_back({.key = key, .score = score, .slope = 1 - bent * bent});
    const double of_terms = model_.rounding * squares + model_.of_product(squares, product) +
                            squared(model_.vanishing) * sizes / 3;
    variances.push_back(squared(weights_.back().slope) * of_terms + squared(kRoundoff * score) +
                        model_.of_softmax);
  }
  weigh(variances);
}

void ThoroughLook::weigh(const std::vector<double>& variances) {
  by_score_.resize(weights_.size());
  std::iota(by_score_.begin(), by_score_.end(), 0);
  if (std::ranges::any_of(weights_,
                          [](const Weight& weight) { return !std::isfinite(weight.score); })) {
    weights_.clear();
  }
  if (weights_.empty()) return;
  std::ranges::sort(by_score_, {}, [&](int64_t i) { return -weights_[i].score; });
  top_ = weights_[by_score_.front()].score;
  double total = 0;
  for (Weight& weight : weights_) total += weight.share = std::exp(weight.score - top_);
  for (size_t i = 0; i < weights_.size(); ++i) {
    Weight& weight = weights_[i];
    weight.share /= total;
    const double distance = top_ - weight.score;
    // TF32 may truncate, which shrinks all scores alike.
    const double shrinking = model_.unit == kTf32Unit ? model_.unit / 2 : kRoundoff;
    const double variance = variances[i] + squared(shrinking * distance);
    // Where scores are large, their errors are past first order: a share may grow many times.
    const double reach =
        NoiseModel::kDeviations * std::sqrt(variance + variances[by_score_.front()]);
    const double grown = -std::exp(std::min(reach - distance, 700.0)) * std::expm1(-reach) / total;
    weight.deviation = std::min(std::sqrt(variance) * grown / reach, 1.0);
  }
  denominator_slack_ = sum_slack(std::vector<double>(weights_.size(), 1));
}

template <class Visitor>
void ThoroughLook::for_each_tie(Visitor visit) const {
  for (auto first = by_score_.begin(); first != by_score_.end();) {
    const auto end = std::find_if(first, by_score_.end(), [&](int64_t i) {
      return weights_[i].score != weights_[*first].score;
    });
    visit(std::span(first, end));
    first = end;
  }
}

double ThoroughLook::score_variance(const std::vector<double>& terms) const {
  double variance = 0;
  for_each_tie([&](std::span<const int64_t> tied) {
    double together = 0;
    double apart = 0;
    for (const int64_t i : tied) {
      together += weights_[i].deviation * terms[i];
      apart += squared(weights_[i].deviation * terms[i]);
    }
    variance += std::max(squared(together), apart);
  });
  // The query is rounded once for all keys, so what the keys have in common cancels.
  std::vector<double> leverage(depth_, 0);
  for (size_t i = 0; i < weights_.size(); ++i) {
    const double factor = weights_[i].share * weights_[i].slope * terms[i] * scoring_.scale;
    for (int64_t d = 0; d < depth_; ++d) {
      leverage[d] += factor * keys_[weights_[i].key * depth_ + d];
    }
  }
  for (int64_t d = 0; d < depth_; ++d) {
    variance += model_.rounding * squared(query_[d] * leverage[d]);
  }
  return variance;
}

// Adds to `variance` what storing the shares in 16 bits costs, and as much again for the partial
// results of a split. Returns the systematic part: the shares that are stored as zero.
double ThoroughLook::stored_share_slack(const std::vector<double>& terms, double& variance) const {
  double lost = 0;
  for_each_tie([&](std::span<const int64_t> tied) {
    const double share = weights_[tied.front()].share;
    double together = 0;
    double apart = 0;
    for (const int64_t i : tied) {
      together += terms[i];
      apart += squared(terms[i]);
    }
    variance += std::max(2 * model_.rounding * squared(share),
                         squared(std::min(share, model_.vanishing)) / 3) *
                std::max(squared(together), apart);
    if (share < model_.vanishing) lost += share * together;
  });
  return std::abs(lost);
}

double ThoroughLook::sum_slack(const std::vector<double>& terms) {
  const auto [slack, may_overflow] =
      SumNoise(contract_).thorough(std::ssize(terms), [&](int64_t first, std::span<double> out) {
        for (size_t i = 0; i < out.size(); ++i) {
          out[i] = weights_[first + i].share * terms[first + i];
        }
      });
  return slack;
}

double ThoroughLook::slack_of_value(const std::vector<double>& values, double value) {
  std::vector<double> distances = values;
  for (double& distance : distances) distance -= value;
  double variance = score_variance(distances);
  const double lost = stored_share_slack(values, variance);
  // A split anywhere stores two partial results, which may be far larger than their sum.
  double parts = 0;
  double before = 0;
  double farthest = 0;
  for (size_t i = 0; i < values.size(); ++i) {
    before += weights_[i].share * values[i];
    parts = std::max(parts, std::abs(before) + std::abs(value - before));
    farthest = std::max(farthest, std::abs(distances[i]));
  }
  // Whatever the errors of the shares, the result is an average of the values.
  const double of_shares = std::min(NoiseModel::kDeviations * std::sqrt(variance),
                                    farthest + 4 * model_.unit * std::abs(value));
  return std::hypot(of_shares, sum_slack(values), denominator_slack_ * value) + lost +
         model_.of_quotient * parts +
         (contract_.flushes(call_.signature.data_type()) ? model_.vanishing : 0) +
         SumNoise::flushing(count_);
}

// Some kernels sum the shares as they stored them.
double ThoroughLook::slack_of_lse(double value) {
  const std::vector<double> ones(weights_.size(), 1);
  double stored = 0;
  const double lost = stored_share_slack(ones, stored);
  const double relative =
      std::hypot(NoiseModel::kDeviations * std::sqrt(score_variance(ones) + stored / 2),
                 denominator_slack_) +
      lost;
  const Noisy logarithm =
      Arithmetic(contract_, DType::kFloat32).log(std::exp(std::max(value - top_, 0.0)));
  // TF32's truncation moves the greatest score too.
  return relative + logarithm.noise +
         (model_.unit == kTf32Unit ? 2 * model_.unit : 4 * kRoundoff) * std::abs(top_);
}

Alternatives ThoroughLook::at(int64_t row, int64_t column, double value) {
  if (row != row_) move_to(row);
  if (unjudged_) return {Alternative::unjudged()};
  bool may_be_nan = may_be_nan_;
  std::vector<double> values;
  if (column >= 0 && count_ > 0) {
    const int64_t width = std::ssize(values_) / count_;
    // A share of zero times a hidden value that is not finite is NaN too.
    for (int64_t key = 0; key < count_; ++key) {
      may_be_nan |= !std::isfinite(values_[key * width + column]);
    }
    double sizes = 0;
    for (const Weight& weight : weights_) {
      sizes += std::abs(values.emplace_back(values_[weight.key * width + column]));
    }
    if (sizes >= 0x1p127 || std::ranges::any_of(values, [&](double x) { return is_doubtful(x); })) {
      return {Alternative::unjudged()};
    }
  }
  Alternatives others;
  if (may_be_nan) others.push_back({.value = std::nan("")});
  if (std::isfinite(value) && !weights_.empty()) {
    others.push_back({.value = value,
                      .slack = column < 0 ? slack_of_lse(value) : slack_of_value(values, value)});
  }
  return others;
}

}  // namespace optest::attention
