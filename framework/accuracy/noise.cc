#include "optest/accuracy/noise.h"

#include <algorithm>
#include <vector>

#include "optest/tensor/rounding.h"

namespace optest {

void RunningSum::add(double term) { advance(term, static_cast<float>(term)); }

void RunningSum::absorb(const RunningSum& other) {
  partial_squares_ += other.partial_squares_;
  partial_magnitudes_ += other.partial_magnitudes_;
  advance(other.exact_, other.rounded_);
}

void RunningSum::advance(double exact_term, double rounded_term) {
  exact_ += exact_term;
  rounded_ += rounded_term;
  if (accumulator_ == Accumulator::kFloat16) {
    rounded_ = round_to_grid(rounded_, format_of(DType::kFloat16));
  } else if (accumulator_ == Accumulator::kBFloat16) {
    rounded_ = round_to_grid(rounded_, format_of(DType::kBFloat16));
  } else {
    rounded_ = static_cast<float>(rounded_);
  }
  partial_squares_ += exact_ * exact_;
  partial_magnitudes_ += std::abs(exact_);
}

double RunningSum::slack() const {
  const double roundoff = SumNoise::roundoff(accumulator_);
  const double made = std::isfinite(rounded_) ? std::abs(rounded_ - exact_) : 0;
  const double sigma = std::max(0.5 * roundoff * std::sqrt(partial_squares_), made / 2);
  // Truncation loses up to an ULP of each partial sum, always in one direction.
  const bool truncates = accumulator_ == Accumulator::kTruncatingFloat32;
  return std::max(8 * sigma, truncates ? 2 * roundoff * partial_magnitudes_ : 0);
}

SumNoise::Thorough SumNoise::thorough(int64_t count, const Terms& terms) const {
  constexpr int64_t kBlock = 4096;  // a multiple of every number of lanes
  const RunningSum zero(accumulator_);
  std::vector<std::vector<RunningSum>> orders;
  for (const size_t lanes : {1, 2, 8, 64}) orders.emplace_back(lanes, zero);
  RunningSum backwards = zero;
  double squares = 0;
  double magnitudes = 0;

  std::vector<double> block;
  const auto read_finite = [&](int64_t first) {
    block.resize(std::min(kBlock, count - first));
    terms(first, block);
    std::ranges::replace_if(block, [](double term) { return !std::isfinite(term); }, 0.0);
  };
  for (int64_t first = 0; first < count; first += kBlock) {
    read_finite(first);
    for (size_t i = 0; i < block.size(); ++i) {
      for (std::vector<RunningSum>& lanes : orders) lanes[i & (lanes.size() - 1)].add(block[i]);
      squares += block[i] * block[i];
      magnitudes += std::abs(block[i]);
    }
  }
  for (int64_t first = (count - 1) / kBlock * kBlock; first >= 0; first -= kBlock) {
    if (count > kBlock) read_finite(first);
    for (size_t i = block.size(); i-- > 0;) backwards.add(block[i]);
  }

  double slack = std::max(quick(count, squares, backwards.exact()), backwards.slack());
  for (std::vector<RunningSum>& lanes : orders) {
    const int64_t used = std::min(std::ssize(lanes), count);
    for (int64_t lane = 1; lane < used; ++lane) lanes[0].absorb(lanes[lane]);
    slack = std::max(slack, lanes[0].slack());
  }
  return {slack + underflow(count),
          magnitudes > (accumulator_ == Accumulator::kFloat16 ? 0x1p15 : 0x1p126)};
}

}  // namespace optest
