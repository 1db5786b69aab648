#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "optest/base/names.h"
#include "optest/tensor/layout.h"

namespace optest {

enum class Arrangement : uint8_t {
  kDense,
  kTransposed,  // the axes lie in reverse order
  kStepped,     // every second element of the last axis
  kPadded,      // three spare elements after each row
  kReversed,    // every stride is negative
  kRepeated,    // the first axis has stride 0
  kFractal,     // NZ, for a backend that has it; dense for any other
};
inline constexpr Names<Arrangement, 7> kArrangementNames{
    "layout", {"dense", "transposed", "stepped", "padded", "reversed", "repeated", "nz"}};

// How a case wants a tensor laid out in memory.
struct Placement {
  Arrangement arrangement = Arrangement::kDense;
  std::optional<Dims> strides;  // these win over the arrangement
  int64_t offset = 0;

  // Its lowest element lies at `offset`. Throws Error if the strides are for another rank.
  Layout layout_of(const Dims& shape) const;
  std::string text() const;
};

}  // namespace optest
