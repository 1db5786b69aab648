#include "optest/judge/tally.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <stdexcept>
#include <tuple>
#include <vector>

#include "optest/judge/element_rules.h"
#include "optest/judge/element_text.h"
#include "optest/judge/metric_constants.h"
#include "optest/tensor/convert.h"
#include "optest/tensor/number.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();

// Once this many elements of a part have failed every limit, the rest are not refined.
constexpr int64_t kEnoughFailures = 64;

void measure_integer(ErrorSums& sums, double error, double expected) {
  const double magnitude = std::abs(expected);
  sums.merge({.count = 1,
              .error = error,
              .reference = magnitude,
              .squared_error = error * error,
              .squared_reference = magnitude * magnitude,
              .ulps = error,
              .max_error = error,
              .max_relative = expected == 0 ? error : error / (magnitude + kDiffEpsilon),
              .max_ulps = error});
}

}  // namespace

void Tally::merge(const Tally& other) {
  sums.merge(other.sums);
  counts.judged += other.counts.judged;
  counts.wrong += other.counts.wrong;
  counts.wrong_class += other.counts.wrong_class;
  counts.unrefined += other.counts.unrefined;
  counts.flushed += other.counts.flushed;
  counts.unjudged += other.counts.unjudged;
  zero_would_fail |= other.zero_would_fail;
  has_slack |= other.has_slack;
  if (std::tie(other.worst_share, other.worst_error) > std::tie(worst_share, worst_error)) {
    worst_share = other.worst_share;
    worst_error = other.worst_error;
    worst = other.worst;
  }
  if (other.first_wrong && (!first_wrong || *other.first_wrong < *first_wrong)) {
    first_wrong = other.first_wrong;
  }
}

Metrics Tally::metrics() const {
  return {.diff1 = sums.error / (sums.reference + kDiffEpsilon),
          .diff2 = std::sqrt(sums.squared_error / (sums.squared_reference + kDiffEpsilon)),
          .diff3 = sums.max_relative,
          .diff3_2 = sums.max_error,
          .max_ulp = sums.max_ulps,
          .mean_ulp = sums.count > 0 ? sums.ulps / static_cast<double>(sums.count) : 0,
          .bias = sums.bias_count > 0 ? sums.bias / sums.bias_count : 0,
          .limit_used = worst_share};
}

void TallySink::enter(const Region& region) {
  leave_region();
  region_ = region;
  output_view_ = region.view(output_);
  if (golden_.present()) golden_view_ = region.view(golden_);
}

void TallySink::expect(const Expected& block) {
  const size_t count = block.values.size();
  if (count > kBlockSize) throw std::logic_error("a reference's block is too long");
  if (!is_float(limit_.dtype)) {
    std::array<int64_t, kBlockSize> integers;
    for (size_t i = 0; i < count; ++i) integers[i] = saturate_to(limit_.dtype, block.values[i]);
    judge_integers(block.first, std::span(integers.data(), count), block.second_look);
  } else if (golden_.present()) {
    std::array<double, kBlockSize> stored;
    golden_view_.read(block.first, std::span(stored.data(), count));
    judge_floats(block, std::span(stored.data(), count));
  } else {
    judge_floats(block, block.values);
  }
}

void TallySink::expect_integers(int64_t first, std::span<const int64_t> values) {
  if (values.size() > kBlockSize) throw std::logic_error("a reference's block is too long");
  judge_integers(first, values, {});
}

void TallySink::judge_floats(const Expected& block, std::span<const double> values) {
  const std::span got(got_.data(), values.size());
  output_view_.read(block.first, got);
  tally_.counts.judged += std::ssize(values);
  tally_.has_slack |= !block.slack.empty();

  // The vector scans add slack as it comes. Minifloats go through `allowance`, which scales it.
  std::span<const double> slack = block.slack;
  std::array<double, kBlockSize> scaled;
  if (limit_.slack_factor != 1 && !is_minifloat(limit_.dtype)) {
    std::ranges::transform(slack, scaled.begin(),
                           [&](double own) { return limit_.slack_factor * own; });
    slack = std::span(scaled).first(slack.size());
  }
  std::array<int32_t, kBlockSize> suspects;
  const int64_t count = scan_block(limit_, got, values, slack, scan_, suspects.data());
  if (const int64_t i = scan_.worst_index; i >= 0) {
    const double allowed = allowance(limit_, values[i], block.slack.empty() ? 0 : block.slack[i]);
    offer_worst(scan_.worst_share, std::abs(got[i] - values[i]),
                {block.first + i, got[i], values[i], allowed});
  }
  if (count > 0) judge_suspects(block, values, std::span(suspects.data(), count));
}

void TallySink::judge_suspects(const Expected& block, std::span<const double> values,
                               std::span<const int32_t> suspects) {
  std::vector<double> measured_got;
  std::vector<double> measured_expected;
  for (const int32_t i : suspects) {
    const double got = got_[i];
    Alternative best{.value = values[i], .slack = block.slack.empty() ? 0 : block.slack[i]};
    Fit fit = fit_of(limit_, got, best);
    if (fit == Fit::kWrong) {
      // Alternatives lie around the reference's value, and must move with it to a golden's,
      // unless the two differ only by the rounding of a double.
      const double own = block.values[i];
      const bool agrees = values[i] == own || std::abs(values[i] - own) < 0x1p-48 * std::abs(own) ||
                          (std::isnan(values[i]) && std::isnan(own));
      for (Alternative other : second_look(block.second_look, i, got)) {
        const bool widens = other.value == own && other.kind == Alternative::Kind::kValid;
        if (!agrees) other.value = std::isfinite(own) ? values[i] + (other.value - own) : values[i];

        fit = fit_of(limit_, got, other);
        if (fit != Fit::kWrong || (widens && other.slack > best.slack)) best = other;
        if (fit != Fit::kWrong) break;
      }
    }
    if (fit == Fit::kFlushed) ++tally_.counts.flushed;
    if (fit == Fit::kUnjudged) ++tally_.counts.unjudged;
    if (fit == Fit::kFlushed || fit == Fit::kUnjudged) continue;

    const double error = std::abs(got - best.value);
    const double allowed = allowance(limit_, best.value, best.slack);
    const bool finite = std::isfinite(error);
    const Worst element{block.first + i, got, best.value, allowed};
    if (finite) {
      measured_got.push_back(got);
      measured_expected.push_back(best.value);
    }
    tally_.zero_would_fail |= !(std::abs(best.value) <= allowed);
    if (fit == Fit::kWrong) {
      note_wrong(element.position);
      if (!finite || std::isinf(round_as_ieee(limit_.dtype, best.value))) {
        ++tally_.counts.wrong_class;
      }
      // A wrong tie or sign of zero is no further off than allowed, and must still rank as wrong.
      const bool beyond = finite && error > allowed;
      offer_worst(beyond ? error / allowed : kInfinity, finite ? error : kInfinity, element);
    } else if (finite && error > 0) {
      offer_worst(error / allowed, error, element);
    }
  }
  tally_.sums.merge(measure_block(limit_.dtype, measured_got, measured_expected));
}

void TallySink::judge_integers(int64_t first, std::span<const int64_t> values,
                               const SecondLook& look) {
  const DType dtype = limit_.dtype;
  std::array<int64_t, kBlockSize> got;
  std::array<int64_t, kBlockSize> stored;
  output_view_.read(first, std::span(got.data(), values.size()));
  const std::span<const int64_t> own = values;
  if (golden_.present()) {
    golden_view_.read(first, std::span(stored.data(), values.size()));
    values = std::span(stored.data(), values.size());
  }
  tally_.counts.judged += std::ssize(values);
  ErrorSums& sums = tally_.sums;
  for (int64_t i = 0; i < std::ssize(values); ++i) {
    const double expected = Number::of_integer(dtype, values[i]).real();
    if (got[i] == values[i]) {
      ++sums.count;
      sums.reference += std::abs(expected);
      sums.squared_reference += expected * expected;
      continue;
    }
    const double result = Number::of_integer(dtype, got[i]).real();
    const Alternatives others = values[i] == own[i] ? second_look(look, i, result) : Alternatives{};
    const auto excuse = std::ranges::find_if(others, [&](const Alternative& other) {
      return other.kind == Alternative::Kind::kUnjudged ||
             saturate_to(dtype, other.value) == got[i];
    });
    if (excuse != others.end()) {
      if (excuse->kind == Alternative::Kind::kFlushed) ++tally_.counts.flushed;
      if (excuse->kind == Alternative::Kind::kUnjudged) ++tally_.counts.unjudged;
      continue;
    }
    // Subtracted as integers: beyond 2^53, neighbours are one double.
    const bool above = integer_less(dtype, values[i], got[i]);
    const uint64_t difference = static_cast<uint64_t>(got[i]) - static_cast<uint64_t>(values[i]);
    const auto error = static_cast<double>(above ? difference : 0 - difference);
    measure_integer(sums, error, expected);
    note_wrong(first + i);
    offer_worst(kInfinity, error, {first + i, result, expected, 0, got[i], values[i]});
  }
  tally_.zero_would_fail |= sums.reference > 0;
}

Alternatives TallySink::second_look(const SecondLook& look, int64_t index, double got) {
  if (!look) return {};
  if (costly_second_look_ && tally_.counts.wrong >= kEnoughFailures) {
    ++tally_.counts.unrefined;
    return {};
  }
  return look(index, got);
}

void TallySink::note_wrong(int64_t position) {
  ++tally_.counts.wrong;
  if (!first_wrong_) first_wrong_ = position;
}

void TallySink::offer_worst(double share, double error, const Worst& element) {
  if (std::tie(share, error) <= std::tie(tally_.worst_share, tally_.worst_error)) return;
  tally_.worst_share = share;
  tally_.worst_error = error;
  worst_ = element;
}

void TallySink::leave_region() {
  if (first_wrong_) tally_.merge({.first_wrong = region_.index_at(*first_wrong_)});
  if (worst_) {
    const DType dtype = limit_.dtype;
    tally_.worst = Element{region_.index_at(worst_->position),
                           worst_->got,
                           worst_->expected,
                           worst_->limit,
                           element_text(dtype, worst_->got, worst_->got_bits),
                           element_text(dtype, worst_->expected, worst_->expected_bits)};
  }
  first_wrong_.reset();
  worst_.reset();
}

Tally TallySink::finish() {
  leave_region();
  tally_.merge({.sums = scan_.sums, .zero_would_fail = scan_.zero_would_fail});
  tally_.counts.judged -= tally_.counts.unjudged;
  return tally_;
}

}  // namespace optest
