#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "optest/base/names.h"
#include "optest/tensor/tensor.h"

// Internal: the values that take the place of the random draws in a user's `inputs`. Each is
// something that the draw's range allows, so whatever `inputs` derives from it stays valid.

namespace optest {

enum class DrawKind : uint8_t {
  kNormal,   // any finite value, up to about 10^4 deviations
  kUniform,  // from 0 to 1, in units of its range
  kSigned,   // uniform, but its problem also allows what a normal draw does
  kInteger,
  kPermutation,
};
inline constexpr Names<DrawKind, 5> kDrawKindNames{
    "draw", {"normal", "uniform", "signed", "integer", "permutation"}};

struct DrawRequest {
  DrawKind kind = DrawKind::kNormal;
  Dims shape;
  int64_t low = 0;  // of integers, both included
  int64_t high = 0;
  bool wide = false;  // float64, and not float32
};

// The names of the patterns for such a draw, besides its usual one.
std::vector<std::string> patterns_for(DrawKind kind);
bool is_pattern_for(DrawKind kind, std::string_view pattern);
// Whether the pattern's values lie outside a uniform draw's range.
bool leaves_range(std::string_view pattern);
// What follows "x" in a sentence: "is large (30 times as drawn)". Throws Error for an unknown name.
std::string pattern_phrase(std::string_view pattern);

// A pattern that is not for this kind of draw gives the usual values.
Tensor draw_values(const DrawRequest& draw, std::string_view pattern, uint64_t seed,
                   uint64_t stream);

}  // namespace optest
