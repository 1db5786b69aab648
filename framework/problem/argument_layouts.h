#pragma once

#include <cstdint>
#include <string>

#include "optest/base/names.h"
#include "optest/suite/placement.h"

// Internal: the ways in which a PyTorch caller may lay out an argument.

namespace optest {

enum class ArgumentLayout : uint8_t {
  kTransposed,    // the last two axes are swapped in memory
  kSwapped,       // the two before the last are, as BSHD is to BHSD
  kChannelsLast,  // the second axis is the innermost
  kStepped,       // every second element of the last axis
  kSliced,        // part of wider rows, as q is of a fused qkv; rows stay aligned
  kPadded,        // a few spare elements after each row
  kSpaced,        // every second entry of the first axis
  kOffset,        // dense, but one element past an aligned address
  kOddUnits,      // axes of extent 1 have strides that mean nothing
  kBroadcast,     // the first axis has stride 0
  kScalar,        // every axis has, as in the gradient of a sum
};
inline constexpr Names<ArgumentLayout, 11> kArgumentLayoutNames{
    "layout",
    {"transposed", "swapped", "channels_last", "stepped", "sliced", "padded", "spaced", "offset",
     "odd_units", "broadcast", "scalar"}};

// Whether it makes a difference for that shape.
bool suits(ArgumentLayout layout, const Dims& shape);
// How many leading axes it repeats. Such a layout changes the values, so the reference sees it too.
size_t repeated_axes(ArgumentLayout layout);
// Arguments at different positions get different strides, so that one can't serve for all.
Placement placement_of(ArgumentLayout layout, const Dims& shape, size_t position);
// What follows "x" in a sentence.
std::string layout_phrase(ArgumentLayout layout);

}  // namespace optest
