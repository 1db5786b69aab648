#pragma once

#include "optest/ops/common/sliding.h"

// Internal: the parts of conv2d. For each image and group it is a product of the filters, as rows,
// with the patches of the image, as columns.

namespace optest::matmul::conv {

enum : uint8_t { kX, kWeight, kBias };

struct Convolution {
  // Throws Refusal for an illegal call.
  explicit Convolution(const Signature& signature);

  int64_t taps() const { return axes[0].window * axes[1].window; }  // of one channel
  int64_t depth() const { return channels * taps(); }

  // Boxes of [N, groups, filters, rows, columns] with these last extents.
  BoxGrid tiles(int64_t tile_filters, const Dims& positions) const;
  // Such a box in the output's axes.
  Box in_output(const Box& tile) const;
  // The part of x that it reads, and at least one element of each channel.
  Box in_image(const Box& tile) const;

  std::array<Sliding, 2> axes;
  int64_t batch;
  int64_t groups;
  int64_t channels;  // of x, in each group
  int64_t filters;   // in each group
};

void kernel(const Launch& launch);

}  // namespace optest::matmul::conv
