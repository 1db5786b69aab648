#pragma once

#include <array>

#include "optest/op/operator.h"

// Internal: a window that slides over the rows and columns of an NCHW image.

namespace optest {

// Along one axis.
struct Sliding {
  int64_t extent;  // of the image
  int64_t window;
  int64_t stride;
  int64_t dilation;
  int64_t pad_before;
  int64_t pad_after;

  int64_t reach() const { return (window - 1) * dilation + 1; }
  // Where in the image that position of the window starts. It may be in the padding.
  int64_t start(int64_t position) const { return position * stride - pad_before; }
  // How much `count` positions cover.
  int64_t span(int64_t count) const { return (count - 1) * stride + reach(); }
  // With `ceil_mode`, a last window may overhang, unless it would start past the image.
  int64_t positions(bool ceil_mode = false) const;
};

std::vector<AttributeSpec> sliding_attributes();  // strides and pads

// An attribute of `count` integers, none below `least`. Throws Refusal.
Dims require_integers(const Signature& signature, const char* name, size_t count, int64_t least);

// For rows and columns of the first input. Throws Refusal unless the window fits.
std::array<Sliding, 2> sliding_of(const Signature& signature, const Dims& window,
                                  const Dims& dilations);

// For SizeModel::call_at: the least height and width that such a window fits in.
Dims least_image(const AttributeTexts& attributes, const Dims& window);

// The factors of strides and pads, for a window of at least 2x2.
void add_sliding_factors(Probes& probes);

}  // namespace optest
