// Core's cube unit, and the moves from L1 that feed it.

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <vector>

#include "optest/base/simd.h"
#include "optest/npu/converter.h"
#include "optest/npu/core.h"
#include "optest/npu/transposition.h"

namespace optest::npu {
namespace {

// The host multiplies blocks of this many outputs in registers. Each output is still one serial
// chain over k, so the block's size and the vector width don't change its bits.
constexpr int64_t kBlockRows = 4;
constexpr int64_t kBlockColumns = 16;

// A tile widened to the accumulator's type, and padded with zeros to whole blocks.
template <class T>
struct Panel {
  std::vector<T> values;
  int64_t stride = 0;

  void fill(const std::byte* in, const Tile& tile, DType wide) {
    stride = round_up(tile.columns, kBlockColumns);
    values.assign(round_up(tile.rows, kBlockRows) * stride, 0);
    for (int64_t row = 0; row < tile.rows && tile.columns > 0; ++row) {
      convert_lanes(wide, &values[row * stride], tile.dtype, in + row * tile.pitch, tile.columns,
                    Rounding::kNearestEven, false);
    }
  }
};

void keep_ten_bits(std::vector<float>& values) {
  for (float& x : values) {
    if (std::isfinite(x)) {
      x = std::bit_cast<float>((std::bit_cast<uint32_t>(x) + 0x1000) & ~0x1FFFU);
    }
  }
}

float multiply_add(float a, float b, float c) { return std::fma(a, b, c); }
uint32_t multiply_add(uint32_t a, uint32_t b, uint32_t c) { return a * b + c; }

template <class T>
void multiply_block(T* c, const T* a, int64_t a_stride, const T* b, int64_t stride, int64_t depth) {
  vectorised([=] {
    std::array<std::array<T, kBlockColumns>, kBlockRows> sums;
    for (int64_t i = 0; i < kBlockRows; ++i) {
      for (int64_t j = 0; j < kBlockColumns; ++j) sums[i][j] = c[i * stride + j];
    }
    for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 4
      for (int64_t i = 0; i < kBlockRows; ++i) {
#pragma omp simd simdlen(16)
        for (int64_t j = 0; j < kBlockColumns; ++j) {
          sums[i][j] = multiply_add(a[i * a_stride + k], b[k * stride + j], sums[i][j]);
        }
      }
    }
    for (int64_t i = 0; i < kBlockRows; ++i) {
      for (int64_t j = 0; j < kBlockColumns; ++j) c[i * stride + j] = sums[i][j];
    }
  });
}

template <class T>
void multiply(std::byte* c_bytes, const Tile& c, const std::byte* a_bytes, const Tile& a,
              const std::byte* b_bytes, const Tile& b, MatmulMode mode) {
  thread_local Panel<T> left;
  thread_local Panel<T> right;
  thread_local std::vector<T> strip;
  left.fill(a_bytes, a, c.dtype);
  right.fill(b_bytes, b, c.dtype);
  if constexpr (std::is_same_v<T, float>) {
    if (mode.tf32 && a.dtype == DType::kFloat32) {
      keep_ten_bits(left.values);
      keep_ten_bits(right.values);
    }
  }
  const int64_t stride = right.stride;
  for (int64_t first = 0; first < c.rows; first += kBlockRows) {
    const int64_t rows = std::min(kBlockRows, c.rows - first);
    strip.assign(kBlockRows * stride, 0);
    for (int64_t i = 0; i < rows && mode.accumulate; ++i) {
      std::memcpy(&strip[i * stride], c_bytes + (first + i) * c.pitch, c.row_bytes());
    }
    for (int64_t column = 0; column < stride && a.columns > 0; column += kBlockColumns) {
      multiply_block(&strip[column], &left.values[first * left.stride], left.stride,
                     &right.values[column], stride, a.columns);
    }
    for (int64_t i = 0; i < rows; ++i) {
      std::memcpy(c_bytes + (first + i) * c.pitch, &strip[i * stride], c.row_bytes());
    }
  }
}

}  // namespace

void Core::load(const Tile& to, const Tile& from, bool transposed, Here line) {
  if (rehearsing()) return;
  const bool to_b = to.space == Space::kL0B;
  const int64_t bytes = round_up(to.rows, kFractalRows) * Tile::padded_pitch(to.dtype, to.columns);
  const Step step{.kind = Step::Kind::kWork,
                  .cycles = transfer_cycles(to_b ? Route::kL1ToL0B : Route::kL1ToL0A, bytes),
                  .name = "load"};
  const Issued load = issue(Pipe::kLoad, step, line);
  require(to.dtype == from.dtype && to.rows == (transposed ? from.columns : from.rows) &&
              to.columns == (transposed ? from.rows : from.columns),
          load, "needs tiles of one type and matching shapes");
  const std::byte* in = access(load, from, Access::kRead, Space::kL1);
  std::byte* out = access(load, to, Access::kWrite, to_b ? Space::kL0B : Space::kL0A);
  if (to.size() == 0) return;
  if (transposed) {
    transpose_bytes(out, to.pitch, in, from);
    return;
  }
  for (int64_t row = 0; row < to.rows; ++row) {
    std::memcpy(out + row * to.pitch, in + row * from.pitch, to.row_bytes());
  }
}

void Core::load_patches(const Tile& to, const Tile& image, const Patches& patches, Here line) {
  if (rehearsing()) return;
  const int64_t bytes = round_up(to.rows, kFractalRows) * Tile::padded_pitch(to.dtype, to.columns);
  const Step step{.kind = Step::Kind::kWork,
                  .cycles = transfer_cycles(Route::kL1ToL0B, bytes),
                  .name = "load_patches"};
  const Issued load = issue(Pipe::kLoad, step, line);
  const int64_t taps = patches.window[0] * patches.window[1];
  require(to.dtype == image.dtype && image.columns == patches.image[0] * patches.image[1] &&
              patches.per_row > 0 && to.columns % patches.per_row == 0 && patches.first_tap >= 0 &&
              patches.first_tap + to.rows <= image.rows * taps,
          load, "needs tiles of one type, whole rows of patches, and taps that the image has");
  const std::byte* in = access(load, image, Access::kRead, Space::kL1);
  std::byte* out = access(load, to, Access::kWrite, Space::kL0B);
  visit_size(size_of(to.dtype), [&]<class T>(T) {
    for (int64_t row = 0; row < to.rows && to.columns > 0; ++row) {
      const int64_t tap = patches.first_tap + row;
      const auto* channel = reinterpret_cast<const T*>(in + tap / taps * image.pitch);
      auto* next = reinterpret_cast<T*>(out + row * to.pitch);
      const int64_t top = patches.origin[0] + tap % taps / patches.window[1] * patches.dilations[0];
      const int64_t left = patches.origin[1] + tap % patches.window[1] * patches.dilations[1];
      for (int64_t i = 0; i < to.columns / patches.per_row; ++i) {
        const int64_t y = top + i * patches.strides[0];
        for (int64_t j = 0; j < patches.per_row; ++j) {
          const int64_t x = left + j * patches.strides[1];
          const bool inside = y >= 0 && y < patches.image[0] && x >= 0 && x < patches.image[1];
          *next++ = inside ? channel[y * patches.image[1] + x] : 0;
        }
      }
    }
  });
}

void Core::load_bias(const Tile& to, const Tile& bias, Here line) {
  if (rehearsing()) return;
  const Step step{.kind = Step::Kind::kWork,
                  .cycles = chip_.cost(Op::kMatmul).cycles(ceil_div(to.columns, kFractalRows)),
                  .name = "load_bias"};
  const Issued load = issue(Pipe::kCube, step, line);
  const bool one_row = bias.rows == 1 && bias.columns == to.columns;
  require(one_row || (bias.columns == 1 && bias.rows == to.rows), load,
          "needs one row as wide as the tile, or one column as tall");
  const std::byte* in = access(load, bias, Access::kRead, Space::kL1);
  std::byte* out = access(load, to, Access::kWrite, Space::kL0C);
  for (int64_t row = 0; row < to.rows && to.columns > 0; ++row) {
    std::byte* sums = out + row * to.pitch;
    convert_lanes(to.dtype, sums, bias.dtype, one_row ? in : in + row * bias.pitch, bias.columns,
                  Rounding::kNearestEven, false);
    for (int64_t column = bias.columns; column < to.columns; ++column) {
      std::memcpy(sums + column * size_of(to.dtype), sums, size_of(to.dtype));
    }
  }
}

void Core::matmul(const Tile& c, const Tile& a, const Tile& b, MatmulMode mode, Here line) {
  if (rehearsing()) return;
  require_support(Op::kMatmul, a.dtype, line);
  const int64_t fractals = ceil_div(c.rows, kFractalRows) * ceil_div(c.columns, kFractalRows) *
                           ceil_div(a.row_bytes(), kBlockBytes);
  const Step step{
      .kind = Step::Kind::kWork,
      .cycles = chip_.cost(Op::kMatmul).startup + fractals * chip_.fractal_cycles(a.dtype),
      .name = "matmul"};
  const Issued product = issue(Pipe::kCube, step, line);
  require(a.rows == c.rows && b.columns == c.columns && a.columns == b.rows, product,
          "needs shapes m x n, m x k and k x n");
  require(a.dtype == b.dtype && c.dtype == (is_float(a.dtype) ? DType::kFloat32 : DType::kInt32),
          product, "needs factors of one type, and accumulates in float32, or int32 for int8");
  const std::byte* left = access(product, a, Access::kRead, Space::kL0A);
  const std::byte* right = access(product, b, Access::kRead, Space::kL0B);
  if (mode.accumulate) access(product, c, Access::kRead, Space::kL0C);
  std::byte* out = access(product, c, Access::kWrite, Space::kL0C);
  if (c.size() == 0) return;
  if (is_float(a.dtype)) {
    multiply<float>(out, c, left, a, right, b, mode);
  } else {
    multiply<uint32_t>(out, c, left, a, right, b, mode);
  }
}

}  // namespace optest::npu
