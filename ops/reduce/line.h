#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "optest/accuracy/noise.h"
#include "optest/accuracy/noisy.h"
#include "optest/op/operator.h"

// The reference's side of the reduce family.

namespace optest::reduce {

// A value in double, and how far a sound float32 computation of it may stray.
struct Estimate {
  double value = 0;
  double slack = 0;
};

// The elements of x that are reduced together. A formula is written once against this class, and
// is run again more thoroughly, or with subnormals flushed, for an output that misses its limit.
class Line {
 public:
  enum class Mode : uint8_t { kQuick, kThorough, kFlushed };
  // Turns elements into the terms of a sum, in place.
  using Transform = std::function<void(std::span<double>)>;

  // `lines` is x with the reduced axes last.
  Line(const Call& call, const Contract& contract, Tensor lines, int64_t length, Mode mode);

  void move_to(int64_t index);

  int64_t size() const { return length_; }
  // The position of its first element in `lines`.
  int64_t start() const { return start_; }
  Mode mode() const { return mode_; }
  const Signature& signature() const { return call_.signature; }
  const Attributes& attributes() const { return call_.attributes(); }
  const Contract& contract() const { return contract_; }
  const Arithmetic& math() const { return math_; }

  void read(int64_t first, std::span<double> values) const;
  // An optional input that runs along the line, such as a weight. `absent` stands in for it.
  void read_input(size_t input, int64_t first, std::span<double> values, double absent) const;
  // As many elements as `room` holds: in the cache, or else loaded into `room`.
  std::span<const double> block_at(int64_t first, std::span<double> room) const;
  // The same of an input that runs along the line, and is present.
  std::span<const double> input_at(size_t input, int64_t first, std::span<double> room) const;
  // The same of values that `compute` fills in, which are kept until the line moves.
  std::span<const double> memo_at(int64_t first, std::span<double> room,
                                  const Transform& compute) const;

  // Calls visit(position, element) for each, in order.
  template <class Visitor>
  void for_each(Visitor visit) const {
    for_each_block(length_, [&](int64_t first, std::span<const double> block) {
      for (int64_t i = 0; i < std::ssize(block); ++i) visit(first + i, block[i]);
    });
  }

  struct Extremes {
    double least;  // these two pass over NaN
    double greatest;
    bool has_nan;
  };
  Extremes extremes() const;

  Estimate sum(const Transform& transform = {}) { return sum_of_first(length_, transform); }
  Estimate sum_of_first(int64_t count, const Transform& transform = {});
  // What any ordinary order of adding the terms may cost, in a mode other than kQuick.
  double thorough_slack(int64_t count, const Terms& terms);

  // During a second look at one element of a LineMap, the kernel's result for it.
  std::optional<double> disputed() const { return disputed_; }
  void dispute(double got) { disputed_ = got; }

  // Whether some ordinary order overflows, so that the line's results are not judged. A thorough
  // sum finds that out by itself.
  bool may_overflow() const { return may_overflow_; }
  void note_overflow() { may_overflow_ = true; }

 private:
  void load(int64_t first, std::span<double> values) const;
  void for_each_block(int64_t count,
                      const std::function<void(int64_t, std::span<const double>)>& visit) const;

  const Call& call_;
  const Contract& contract_;
  Tensor lines_;
  int64_t length_;
  Mode mode_;
  Arithmetic math_;
  std::optional<double> disputed_;
  int64_t start_ = 0;
  mutable std::vector<double> cache_;  // the line as far as `cached_`, unless it is too long
  mutable int64_t cached_ = 0;
  mutable std::vector<double> memo_;  // as far as `memoised_`
  mutable int64_t memoised_ = 0;
  mutable std::vector<std::vector<double>> input_caches_;  // which all lines share
  bool may_overflow_ = false;
};

}  // namespace optest::reduce
