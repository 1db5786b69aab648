#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "optest/accuracy/limit.h"
#include "optest/op/call.h"
#include "optest/op/reference.h"

// Internal: an output beside its reference, element by element. The judge keeps only totals, which
// is faster. This is for outputs that have failed.

namespace optest {

struct Compared {
  enum class State : uint8_t {
    kRight,
    kUnjudged,
    kUnsure,  // just past its first limit, and the second look was too costly to take
    kMiss,
  };

  State state = State::kRight;
  int64_t position = 0;  // in row-major order
  double got = 0;
  double expected = 0;
  double slack = 0;
  // For integers, which a double may round.
  int64_t got_bits = 0;
  int64_t expected_bits = 0;
};

class Comparer {
 public:
  // Returns whether to go on.
  using Visitor = std::function<bool(std::span<const Compared>)>;

  // `golden`, if present, stands in for the reference's values.
  Comparer(Call call, Tensor output, Contract contract, Tensor golden = {});
  Comparer(const Comparer&) = delete;
  Comparer& operator=(const Comparer&) = delete;
  ~Comparer() = default;

  const Limit& limit() const { return limit_; }
  int64_t parts() const { return reference_.parts; }
  // Hands one part to `visit`, block by block. False if the visitor stopped it.
  bool compare(int64_t part, const Visitor& visit) const;
  // The reference's values at `count` row-major positions from `first` on.
  std::vector<double> expected_values(int64_t first, int64_t count) const;

 private:
  // The reference refers to these two.
  Call call_;
  Contract contract_;
  Tensor output_;
  Tensor golden_;
  Reference reference_;
  Limit limit_;
};

}  // namespace optest
