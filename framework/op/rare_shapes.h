#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "optest/op/probe.h"

// Internal: shapes for the paths that libraries keep apart from the everyday ones.
//
// Each kind has a label of its own. Probes of one label take turns at the variations that they
// are crossed with, so adding one under an old label would rename the cases that follow it.

namespace optest {

// More than a grid of 65,535 blocks covers at 64 rows each.
inline constexpr int64_t kMillionsOfRows = 4'200'007;

// That of a language model, and past the last length at which libraries change kernels.
inline constexpr int64_t kVocabulary = 151'939;

struct LabelledShape {
  std::string label;
  Dims shape;
};

// High ranks with axes of extent 1 and with a long axis, last or in the middle; the highest rank;
// and a matrix of one element. At `--level full`, also millions of short rows.
inline std::vector<LabelledShape> rare_shapes(const Probes& probes) {
  std::vector<LabelledShape> shapes = {{"high_rank", {1, 5, 1, 7, 1}},
                                       {"high_rank", {2, 1, 3, 1, 8193}},
                                       {"high_rank", {2, 1, 8193, 1, 3}},
                                       {"top_rank", {2, 3, 1, 2, 2, 1, 2, 3}},
                                       {"one_element", {1, 1}}};
  if (probes.deep) shapes.push_back({"many_rows", {kMillionsOfRows, 2}});
  return shapes;
}

}  // namespace optest
