#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "optest/diagnose/grading.h"

// Internal: the values of a failing output beside their reference, for the detectors to read.

namespace optest {

// Of a larger output, a window of this many elements around the worst one is surveyed. The
// detectors hold about 60 bytes for each.
inline constexpr int64_t kMostSurveyed = int64_t{1} << 20;

struct Survey {
  Survey(const Comparer& comparer, const Call& surveyed, const Tensor& result,
         const Contract& rules, const Grading& graded);

  const Call& call;
  const Tensor& output;
  const Contract& contract;
  const Grading& grading;
  const Dims& shape;
  DType dtype;

  // The rest is of the window, in row-major order. Positions count from its start.
  int64_t first = 0;
  // Integers beyond 2^53 are rounded here, and were marked before that.
  std::vector<double> got;
  std::vector<double> expected;
  // The misses of the highest severity, ascending. Lesser ones may have another cause, and count as
  // not judged.
  std::vector<int64_t> wrong;
  int64_t judged = 0;

  int64_t size() const { return std::ssize(got); }
  bool is_whole() const { return size() == output.size(); }
  bool is_judged(int64_t at) const;
  double wrong_share() const {
    return static_cast<double>(wrong.size()) / static_cast<double>(judged);
  }
  // At most `count` of the wrong positions, evenly spread.
  std::vector<int64_t> some_wrong(size_t count) const;
  // The wrong outputs that are finite on both sides, if those are nearly all, and if they expect
  // enough different values for a rule that fits them to mean something. Otherwise none.
  std::vector<int64_t> varied_sample() const;
  // Whether a result is that value of the reference, to within a few roundings.
  bool resembles(double result, double reference) const;
  // Whether all outputs may share one rounded intermediate, as a softmax's one row shares its sum.
  // An error that is the same throughout then proves nothing.
  bool may_share_an_intermediate() const;

  // If the output is right for another call or contract, what that expects of the worst element.
  // Misses by convention are passed over, unless they are the severest.
  std::optional<double> expected_if_right_for(const Call& other, const Contract& rules) const;
};

// Whether the sample is not empty, and nine in ten of its positions pass.
bool nearly_all(const std::vector<int64_t>& sample, const std::function<bool(int64_t)>& holds);

}  // namespace optest
