#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

#include "optest/npu/tile.h"

namespace optest::npu {

// Internal: writes the transpose of the tile `from`, whose bytes are at `in`, to `out`.
inline void transpose_bytes(std::byte* out, int64_t out_pitch, const std::byte* in,
                            const Tile& from) {
  visit_size(size_of(from.dtype), [&]<class T>(T) {
    for (int64_t first = 0; first < from.rows; first += kFractalRows) {
      const int64_t last = std::min(first + kFractalRows, from.rows);
      for (int64_t column = 0; column < from.columns; ++column) {
        T* target = reinterpret_cast<T*>(out + column * out_pitch);
        for (int64_t row = first; row < last; ++row) {
          target[row] = reinterpret_cast<const T*>(in + row * from.pitch)[column];
        }
      }
    }
  });
}

}  // namespace optest::npu
