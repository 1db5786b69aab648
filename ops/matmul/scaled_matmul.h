#pragma once

#include "optest/ops/common/scale_blocks.h"

// Internal: the parts of scaled_matmul.

namespace optest::matmul::scaled {

enum Input : uint8_t { kA, kB, kAScale, kBScale, kBZeroPoint, kBias };

// How a scale or the zero point lies over its factor; one block, if it is absent. Throws Refusal.
ScaleBlocks blocks_of(const Signature& signature, Input entries);

void kernel(const Launch& launch);

}  // namespace optest::matmul::scaled
