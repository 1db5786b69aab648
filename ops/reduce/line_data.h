#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "optest/op/probe.h"

// Internal: values that go wrong along a line.

namespace optest::reduce {

// For a matrix whose rows are the lines, and which has at least five of them.
struct LineData {
  std::string label;
  Pattern pattern;
  // It meets tails and tiles, and so is tried at every length and along other axes too.
  bool crossed = false;
};

std::vector<LineData> line_data(DType dtype, int64_t length, bool multiplies);

}  // namespace optest::reduce
