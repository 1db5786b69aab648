#include "optest/ops/common/wide_product.h"

#include <array>
#include <vector>

#include "optest/base/simd.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

// Small integers, so that any order of addition gives the same sums.
std::vector<double> integers(int64_t count, int64_t step) {
  std::vector<double> values(count);
  for (int64_t i = 0; i < count; ++i) values[i] = static_cast<double>(i * step % 23 - 11);
  return values;
}

TEST(WideProduct, EqualsThePlainSumsAtEveryWidthAndEdge) {
  using Sizes = std::array<int64_t, 3>;
  for (const auto& [m, k, n] : {Sizes{1, 1, 1}, {6, 256, 32}, {103, 261, 37}, {5, 0, 3}}) {
    const std::vector<double> a = integers(m * k, 7);
    const std::vector<double> b = integers(k * n, 5);
    for (const bool transposed : {false, true}) {
      std::vector<double> expected = integers(m * n, 3);
      for (int64_t i = 0; i < m * n; ++i) {
        for (int64_t p = 0; p < k; ++p) {
          expected[i] += a[i / n * k + p] * b[transposed ? i % n * k + p : p * n + i % n];
        }
      }
      for (const VectorWidth width :
           {VectorWidth::kBaseline, VectorWidth::kAvx2, VectorWidth::kAvx512}) {
        limit_vector_width(width);
        std::vector<double> sums = integers(m * n, 3);
        wide::add_product(sums.data(), {a.data(), m, k}, {b.data(), k, n, transposed});
        EXPECT_EQ(sums, expected) << m << "x" << k << "x" << n;
      }
    }
  }
}

}  // namespace
}  // namespace optest::testing
