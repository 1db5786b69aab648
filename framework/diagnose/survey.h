#pragma once

#include <cstdint>
#include <vector>

#include "optest/accuracy/contract.h"
#include "optest/op/call.h"

// Internal: every element of a wrong output beside its reference, for the detectors to read.

namespace optest {

struct Survey {
  enum class Mark : uint8_t { kUnjudged, kRight, kWrong };

  Survey(const Call& surveyed, const Tensor& output, const Contract& contract);

  const Call& call;
  const Dims& shape;
  DType dtype;
  // In row-major order. Integers beyond 2^53 are rounded here, and were marked before that.
  std::vector<double> got;
  std::vector<double> expected;
  std::vector<Mark> marks;
  std::vector<int64_t> wrong;  // their positions, ascending
  int64_t judged = 0;

  int64_t size() const { return std::ssize(got); }
  double wrong_share() const {
    return static_cast<double>(wrong.size()) / static_cast<double>(judged);
  }
  // At most `count` of the wrong positions, evenly spread.
  std::vector<int64_t> some_wrong(size_t count) const;
  // Whether a result is that value of the reference, to within a few roundings.
  bool resembles(double result, double reference) const;
};

}  // namespace optest
