#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "optest/tensor/shape.h"

namespace optest {

// docs/accuracy.md defines these. They cover the elements where both sides are finite.
struct Metrics {
  double diff1 = 0;
  double diff2 = 0;
  double diff3 = 0;
  double diff3_2 = 0;
  double max_ulp = 0;
  double mean_ulp = 0;
  double bias = 0;
  double limit_used = 0;  // the greatest error / limit; infinite where no error is allowed
};

struct Counts {
  int64_t judged = 0;
  int64_t wrong = 0;
  int64_t wrong_class = 0;  // of the wrong: NaN, infinity or finite in place of another
  int64_t unrefined = 0;    // of the wrong: not given a costly second look, so possibly right
  int64_t flushed = 0;      // passed as a flushed subnormal, which the contract allows
  int64_t unjudged = 0;
};

struct Element {
  Dims index;
  double got = 0;
  double expected = 0;
  double limit = 0;
  // Exact, also for 64-bit integers; floats come with their bits.
  std::string got_text;
  std::string expected_text;
  std::string operands;  // such as "x = 32768", where known
};

// One figure held against one threshold.
struct Check {
  enum class Kind : uint8_t {
    kErrorSize,
    kBias,          // the errors lean one way
    kDistribution,  // a statistical test of random numbers
  };

  std::string metric;
  double value = 0;
  double threshold = 0;
  std::string source;
  bool passed = false;
  Kind kind = Kind::kErrorSize;
};

struct Verdict {
  Metrics metrics;
  Counts counts;
  std::optional<Element> worst;
  Dims first_wrong;
  std::vector<Check> checks;
  bool weak = false;  // an all-zero output would pass too, though the reference is not zero

  bool passed() const;
  // Why it failed, a line for each finding. Empty if it passed.
  std::string explanation() const;
};

}  // namespace optest
