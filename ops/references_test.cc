// Holds each reference to the goldens, which come from mpmath, NumPy and PyTorch.

#include <algorithm>
#include <cmath>
#include <set>

#include "optest/base/simd.h"
#include "optest/op/registry.h"
#include "optest/suite/inputs.h"
#include "optest/suite/loader.h"
#include "optest/testing/expect.h"

namespace optest::testing {
namespace {

const Suite& goldens() {
  static const Suite suite = load_suite({"cases/goldens"});
  return suite;
}

// Where terms cancel, an error is held to their size rather than the result's.
bool cancels(const Operator& op) {
  const std::set<std::string> names = {"lgamma", "normal",
                                       "fake_quant_with_min_max_vars_per_channel"};
  return op.family == "reduce" || op.family == "matmul" || names.contains(op.name);
}

void expect_reference_matches(const Case& test) {
  Call call{checked_signature(test)};
  call.inputs = make_inputs(test, call.signature, 0);
  const Box valid = valid_box(call.signature);
  const Tensor golden = test.expected.load().window(valid);
  if (!is_float(golden.dtype())) {
    EXPECT_EQ(rounded_reference(call).window(valid).to_integers(), golden.to_integers())
        << test.name;
    return;
  }
  // The result of a cast is its rounding.
  const Tensor ours = Tensor::empty(test.op->name == "cast" ? call.output().dtype : DType::kFloat64,
                                    call.output().shape);
  const Contract contract;
  write_reference(test.op->reference(call, contract), ours);
  const std::vector<double> got = ours.window(valid).to_doubles();
  const std::vector<double> expected = golden.to_doubles();
  const bool signed_zero = test.op->rule(call.signature).signed_zero;
  for (size_t i = 0; i < got.size(); ++i) {
    const double scale = std::max(std::abs(expected[i]), cancels(*test.op) ? 1 : 1e-280);
    const bool same = got[i] == expected[i] || (std::isnan(got[i]) && std::isnan(expected[i]));
    ASSERT_TRUE(same || (std::isfinite(scale) && std::abs(got[i] - expected[i]) <= 0x1p-40 * scale))
        << test.name << fmt::format(" [{}]: {} against {}", i, got[i], expected[i]);
    if (signed_zero && got[i] == 0) {
      ASSERT_EQ(std::signbit(got[i]), std::signbit(expected[i])) << test.name << " [" << i << "]";
    }
  }
}

TEST(References, MatchTheGoldensAtEveryVectorWidth) {
  ASSERT_TRUE(goldens().errors.empty()) << goldens().errors.front();
  for (const VectorWidth width :
       {VectorWidth::kBaseline, VectorWidth::kAvx2, VectorWidth::kAvx512}) {
    limit_vector_width(width);
    for (const Case& test : goldens().cases) expect_reference_matches(test);
  }
}

TEST(References, EveryOperatorHasAGolden) {
  for (const Operator* op : Registry::global().all()) {
    EXPECT_GT(std::ranges::count(goldens().cases, op, &Case::op), 0) << op->name;
  }
}

}  // namespace
}  // namespace optest::testing
