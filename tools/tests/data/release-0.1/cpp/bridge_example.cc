// A GoogleTest program: a test of its own, and one for each case in the files that it is given.

#include <gmock/gmock.h>

#include "optest/gtest/bridge.h"

namespace optest {
namespace {

TEST(Matcher, JudgesOneOutput) {
  const Call call =
      make_call(Registry::global()["sqrt"], {Tensor::from(DType::kFloat32, {2}, {4, 9})}, {});
  EXPECT_THAT(Tensor::from(DType::kFloat32, {2}, {2, 3}), IsCorrectOutputOf(call));
  EXPECT_THAT(Tensor::from(DType::kFloat32, {2}, {2, 3.001}),
              ::testing::Not(IsCorrectOutputOf(call)));
}

}  // namespace
}  // namespace optest

int main(int argc, char** argv) {
  ::testing::InitGoogleTest(&argc, argv);
  optest::register_gtest_cases({argv + 1, argv + argc}, optest::make_backend("npu"));
  return RUN_ALL_TESTS();
}
