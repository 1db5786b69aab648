#pragma once

#include <array>
#include <cstdint>

#include "optest/npu/isa.h"
#include "optest/tensor/dtype.h"

// Internal: the arithmetic of the vector and scalar units, on plain arrays. It calls no libm
// function that may differ between hosts, so its bits are the same everywhere.

namespace optest::npu {

using LaneSources = std::array<const void*, 3>;
using LaneLoop = void (*)(void* to, const LaneSources& from, int64_t count);

// A loop takes at most this many lanes in one call.
inline constexpr int64_t kMaxLanes = 512;

// Null where the model has no such arithmetic. Masks are int32, whatever the lane type.
LaneLoop find_lane_loop(Op op, DType lane_type);

// Reduces each repeat of `count` float32 or float16 lanes to one, as a pairwise tree.
void reduce_repeats(Op op, DType lane_type, void* to, const void* from, int64_t count);

}  // namespace optest::npu
