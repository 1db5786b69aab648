#pragma once

#include <vector>

#include "optest/ops/matmul/attention/head.h"

// Internal: how far a right attention kernel may stray. docs/accuracy.md derives it.
//
// There are too many roundings for a worst case to mean anything, so each has a variance, and the
// limit is a number of standard deviations.

namespace optest::attention {

struct NoiseModel {
  static constexpr double kDeviations = 6.5;

  NoiseModel(const Call& call, const Contract& contract, const Scoring& scoring);

  // The variance that float32 arithmetic gives a score, before any softcap. `squares` is the sum of
  // the squares of its terms.
  double of_product(double squares, double score) const {
    return product_ * (squares + score * score);
  }
  // The relative variance of a sum of that many weighted values.
  double of_sum(int64_t count) const { return sum_ * static_cast<double>(count); }

  double unit;         // the relative error of a rounding that kernels may make
  double rounding;     // and its variance
  double vanishing;    // the absolute error of such a rounding, near zero
  double of_softmax;   // the variance of the logarithm of a weight, from exp and any softcap
  double of_quotient;  // what a result may lose in proportion: the division, and a stored split

 private:
  double sum_;
  double product_;
};

// The second look at the results of one head, which takes each key into account.
class ThoroughLook {
 public:
  ThoroughLook(const Call& call, const Contract& contract, const Scoring& scoring,
               const Head& head);

  // A negative column is the log-sum-exp. `value` is the exact result.
  Alternatives at(int64_t row, int64_t column, double value);

 private:
  // Of one key that the row sees.
  struct Weight {
    int64_t key;
    double score;
    double share;      // its probability
    double slope;      // of the softcap
    double deviation;  // of the share, from roundings that only this key has
  };

  void move_to(int64_t row);
  void weigh(const std::vector<double>& variances);
  bool is_doubtful(double x) const;
  // The variance of the sum of share * term, from the errors of the scores.
  double score_variance(const std::vector<double>& terms) const;
  // Calls `visit` with the positions in `weights_` of each set of keys that tie, and so share
  // their errors.
  template <class Visitor>
  void for_each_tie(Visitor visit) const;
  double stored_share_slack(const std::vector<double>& terms, double& variance) const;
  double sum_slack(const std::vector<double>& terms);
  double slack_of_value(const std::vector<double>& values, double value);
  double slack_of_lse(double value);

  const Call& call_;
  const Contract& contract_;
  const Scoring& scoring_;
  const Head& head_;
  NoiseModel model_;
  OperatorLimit own_limit_;
  int64_t count_;
  int64_t depth_;
  std::vector<double> keys_;
  std::vector<double> values_;

  int64_t row_ = -1;
  std::vector<double> query_;
  std::vector<Weight> weights_;
  std::vector<int64_t> by_score_;  // positions in `weights_`
  double top_ = 0;
  double denominator_slack_ = 0;
  bool unjudged_ = false;
  bool may_be_nan_ = false;
};

}  // namespace optest::attention
