#include "optest/judge/distribution.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <functional>

#include "optest/op/registry.h"
#include "optest/testing/testing.h"

namespace optest {
namespace {

Law law_of(const char* op) { return Registry::global()[op].law.value_or(Law{}); }

Tensor drawn(const char* op, const char* dtype, int count, int key) {
  return testing::rounded_reference(testing::call_of(op, {},
                                                     {{"shape", std::to_string(count)},
                                                      {"dtype", dtype},
                                                      {"key", std::to_string(key)},
                                                      {"counter", "0,0"}}));
}

// The tests that fail, once `spoil` has been at 100,000 sound numbers.
std::string failed(const char* op, const std::function<void(std::vector<double>&)>& spoil) {
  std::vector<double> values = drawn(op, "float32", 100'000, 1).to_doubles();
  spoil(values);
  std::string metrics;
  for (const Check& check :
       judge_distribution(law_of(op), testing::vector_of(DType::kFloat32, values)).checks) {
    if (!check.passed) metrics += check.metric + " ";
  }
  return metrics;
}

TEST(Distribution, PassesSoundStreamsOfAnyTypeAndSize) {
  for (const char* op : {"uniform", "normal"}) {
    for (const char* dtype : {"float32", "float16", "bfloat16"}) {
      for (const int count : {0, 1, 7, 1000, 20'000}) {
        const Tensor output = drawn(op, dtype, count, count);
        EXPECT_EQ(judge_distribution(law_of(op), output).explanation(), "") << op << dtype << count;
        EXPECT_TRUE(
            check_independence(law_of(op), output, drawn(op, dtype, count, count + 1), "").passed);
      }
    }
  }
}

TEST(Distribution, EachTestCatchesItsOwnFault) {
  EXPECT_EQ(failed("uniform", [](auto& x) { x[77] = 1; }), "range ");
  EXPECT_EQ(
      failed("normal", [](auto& x) { std::erase_if(x, [](double v) { return std::abs(v) > 3; }); }),
      "tails ");
  EXPECT_EQ(failed("uniform", [](auto& x) { std::copy_n(x.begin() + 5, 128, x.begin() + 70'001); }),
            "repeated_blocks ");
  EXPECT_EQ(failed("normal",
                   [](auto& x) {
                     for (size_t i = 0; i < x.size(); i += 8) x[i + 1] = -x[i];
                   }),
            "neighbours ");
  EXPECT_EQ(failed("uniform",
                   [](auto& x) {
                     for (double& v : x) v = std::floor(v * 16384) / 16384;
                   }),
            "distinct_values ");
  EXPECT_TRUE(failed("normal", [](auto& x) {
                for (double& v : x) v *= 1.05;
              }).starts_with("distribution"));
}

TEST(Distribution, RelatedSeedsFail) {
  const Tensor output = drawn("uniform", "float32", 4000, 1);
  std::vector<double> shifted = output.to_doubles();
  std::ranges::rotate(shifted, shifted.begin() + 1234);
  std::vector<double> nudged = output.to_doubles();
  for (double& value : nudged) value *= 0.999;
  for (const std::vector<double>& other : {shifted, nudged}) {
    EXPECT_FALSE(check_independence(law_of("uniform"), output,
                                    testing::vector_of(DType::kFloat32, other), "")
                     .passed);
  }
}

}  // namespace
}  // namespace optest
