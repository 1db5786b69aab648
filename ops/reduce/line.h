#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "optest/accuracy/noise.h"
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
  Mode mode() const { return mode_; }
  const Attributes& attributes() const { return call_.attributes(); }
  const Contract& contract() const { return contract_; }

  void read(int64_t first, std::span<double> values) const;
  // An optional input that runs along the line, such as a weight. `absent` stands in for it.
  void read_input(size_t input, int64_t first, std::span<double> values, double absent) const;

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

  // Whether some ordinary order overflows, so that the line's results are not judged. A thorough
  // sum finds that out by itself.
  bool may_overflow() const { return may_overflow_; }
  void note_overflow() { may_overflow_ = true; }

 private:
  void load(int64_t first, std::span<double> values) const;
  void for_each_block(int64_t count,
                      const std::function<void(int64_t, std::span<const double>)>& visit) const;
  // As many elements as `room` holds: in the cache, or else loaded into `room`.
  std::span<const double> block_at(int64_t first, std::span<double> room) const;

  const Call& call_;
  const Contract& contract_;
  Tensor lines_;
  int64_t length_;
  Mode mode_;
  int64_t start_ = 0;
  mutable std::vector<double> cache_;  // the line as far as `cached_`, unless it is too long
  mutable int64_t cached_ = 0;
  bool may_overflow_ = false;
};

}  // namespace optest::reduce
