#pragma once

#include <string_view>

#include "optest/npu/tiling.h"

// Internal: a tiling as case files give it.

namespace optest {

// "16x32", or a cube tile "[m0,m1],[k0,k1],[n0,n1]".
void parse_tile(std::string_view text, npu::Tiling& tiling);

// Throws Error for a view or a tile beyond the limits of a shape.
void require_modest(const npu::Tiling& tiling);

}  // namespace optest
