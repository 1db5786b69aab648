#include "optest/ops/common/wide_product.h"

#include <algorithm>
#include <array>
#include <vector>

#define HWY_TARGET_INCLUDE "optest/ops/common/wide_product.cc"
#include "optest/base/highway.h"
#include "optest/base/highway_doubles.h"

HWY_BEFORE_NAMESPACE();
namespace optest::HWY_NAMESPACE {
namespace {

// A block of sums stays in registers: 12 of AVX2's 16, or 24 where there are 32.
constexpr int64_t kRows = 6;
constexpr int64_t kVectors = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64 ? 4 : 2;
constexpr int64_t kColumns = kVectors * kLanes;
// A strip of b, this deep, stays in L1 while a band of a's rows streams past it from L2.
constexpr int64_t kDepth = 256;
constexpr int64_t kBandRows = 16 * kRows;

using RowStarts = std::array<const double*, kRows>;

HWY_INLINE void add_block(double* sums, int64_t stride, const RowStarts& a, const double* strip,
                          int64_t depth) {
  std::array<std::array<Vector, kVectors>, kRows> block{};
#pragma GCC unroll 6
  for (int64_t i = 0; i < kRows; ++i) {
    __builtin_prefetch(sums + i * stride);
    __builtin_prefetch(sums + i * stride + kColumns - 1);
#pragma GCC unroll 4
    for (int64_t j = 0; j < kVectors; ++j) block[i][j] = splat(0);
  }
#pragma GCC unroll 4
  for (int64_t k = 0; k < depth; ++k) {
#pragma GCC unroll 6
    for (int64_t i = 0; i < kRows; ++i) {
      const Vector factor = splat(a[i][k]);
#pragma GCC unroll 4
      for (int64_t j = 0; j < kVectors; ++j) {
        const Vector b = hn::Load(kDoubles, strip + k * kColumns + j * kLanes);
        block[i][j] = hn::MulAdd(factor, b, block[i][j]);
      }
    }
  }
#pragma GCC unroll 6
  for (int64_t i = 0; i < kRows; ++i) {
#pragma GCC unroll 4
    for (int64_t j = 0; j < kVectors; ++j) {
      double* place = sums + i * stride + j * kLanes;
      hn::StoreU(hn::Add(hn::LoadU(kDoubles, place), block[i][j]), kDoubles, place);
    }
  }
}

struct alignas(64) StripRow {
  std::array<double, kColumns> values;
};
constexpr int64_t kStripPitch = sizeof(StripRow) / sizeof(double);

// Rows `first` to `first + depth` of b, as strips of kColumns. The last is padded with zeros.
const double* pack_strips(const wide::MatrixView& b, int64_t first, int64_t depth) {
  thread_local std::vector<StripRow> room;
  const int64_t strips = (b.columns + kColumns - 1) / kColumns;
  room.resize(std::max<size_t>(room.size(), strips * depth * kColumns / kStripPitch + 1));
  auto* const packed = reinterpret_cast<double*>(room.data());
  const int64_t row_step = b.transposed ? 1 : b.columns;
  const int64_t column_step = b.transposed ? b.rows : 1;
  double* out = packed;
  for (int64_t column = 0; column < b.columns; column += kColumns) {
    const int64_t count = std::min(kColumns, b.columns - column);
    for (int64_t k = first; k < first + depth; ++k, out += kColumns) {
      const double* in = b.data + k * row_step + column * column_step;
      if (count == kColumns && !b.transposed) {
#pragma GCC unroll 4
        for (int64_t j = 0; j < kColumns; j += kLanes) {
          hn::Store(hn::LoadU(kDoubles, in + j), kDoubles, out + j);
        }
      } else if (count == kColumns) {
#pragma GCC unroll 8
        for (int64_t j = 0; j < kColumns; ++j) out[j] = in[j * column_step];
      } else {
        for (int64_t j = 0; j < kColumns; ++j) out[j] = j < count ? in[j * column_step] : 0;
      }
    }
  }
  return packed;
}

void add_product_at_width(double* sums, const wide::MatrixView& a, const wide::MatrixView& b) {
  const int64_t stride = b.columns;
  for (int64_t first = 0; first < a.columns; first += kDepth) {
    const int64_t depth = std::min(kDepth, a.columns - first);
    const double* strips = pack_strips(b, first, depth);
    for (int64_t band = 0; band < a.rows; band += kBandRows) {
      for (int64_t column = 0; column < b.columns; column += kColumns) {
        const int64_t columns = std::min(kColumns, b.columns - column);
        for (int64_t row = band; row < std::min(band + kBandRows, a.rows); row += kRows) {
          const int64_t rows = std::min(kRows, a.rows - row);
          RowStarts starts;
          for (int64_t i = 0; i < kRows; ++i) {
            starts[i] = a.data + (row + std::min(i, rows - 1)) * a.columns + first;
          }
          double* target = sums + row * stride + column;
          if (rows == kRows && columns == kColumns) {
            add_block(target, stride, starts, strips + column * depth, depth);
            continue;
          }
          std::array<double, kRows * kColumns> edge{};
          add_block(edge.data(), kColumns, starts, strips + column * depth, depth);
          for (int64_t i = 0; i < rows; ++i) {
            for (int64_t j = 0; j < columns; ++j) target[i * stride + j] += edge[i * kColumns + j];
          }
        }
      }
    }
  }
}

}  // namespace
}  // namespace optest::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace optest::wide {

void add_product(double* sums, const MatrixView& a, const MatrixView& b) {
  OPTEST_AT_WIDTH(add_product_at_width)(sums, a, b);
}

}  // namespace optest::wide
#endif
