#pragma once

#include <functional>

#include "optest/npu/expressions.h"
#include "optest/op/operator.h"

// Internal: what dynamic_quantize and mx_quantize share. Both measure a scale on each block of the
// last axis, and give the codes and then the scales.

namespace optest::reduce::quantizing {

enum : uint8_t { kCodes, kScale };

// How the last axis is cut. The last block of a row may be short.
struct Blocks {
  explicit Blocks(const Signature& signature)
      : row_length(signature.input(0).shape.back()),
        length(signature.attributes.integer("block_size")) {
    if (length == 0 || length > row_length) length = row_length;
    per_row = ceil_div(row_length, length);
  }

  // Of the block with that row-major number, in x.
  int64_t first(int64_t block) const {
    return block / per_row * row_length + block % per_row * length;
  }
  int64_t size(int64_t block) const {
    return std::min(length, row_length - block % per_row * length);
  }

  int64_t row_length;
  int64_t length;
  int64_t per_row = 0;
};

TensorSpec infer_codes(const Signature& signature, const DTypes& code_types);
Dims scale_shape(const Signature& signature);
Work work(const Signature& signature);

// The kernel, given how the scale follows from a block's greatest magnitude, and the quotients from
// the scale.
void launch_blocks(
    const Launch& launch, const std::function<npu::Value(const npu::Value& amax)>& scale_of,
    const std::function<npu::Value(const npu::Value& x, const npu::Value& scale)>& divide);

// The first of the types is the usual one.
void add_probes(Probes& probes, const DTypes& code_types);

}  // namespace optest::reduce::quantizing
