#pragma once

#include <gtest/gtest.h>

#include <memory>
#include <ostream>
#include <utility>
#include <vector>

#include "optest/backend/factory.h"
#include "optest/judge/judge.h"
#include "optest/op/registry.h"
#include "optest/runner/case_runner.h"

// optest inside GoogleTest. Link optest::gtest.

namespace optest {

// Makes each case a test, named OPERATOR.REST_OF_ITS_NAME, with `_` for the characters that
// --gtest_filter reserves. Call it before RUN_ALL_TESTS. A faulty file becomes a failing test.
void register_gtest_cases(const std::vector<Path>& paths, const std::shared_ptr<Backend>& backend,
                          const RunOptions& options = {});

// For EXPECT_THAT(output, IsCorrectOutputOf(call)).
class IsCorrectOutputOf {
 public:
  using is_gtest_matcher = void;

  explicit IsCorrectOutputOf(Call call, Contract contract = {})
      : call_(std::move(call)), contract_(std::move(contract)) {}

  // NOLINTBEGIN(readability-identifier-naming): GoogleTest fixes these names.
  bool MatchAndExplain(const Tensor& output, std::ostream* explanation) const;
  void DescribeTo(std::ostream* out) const;
  void DescribeNegationTo(std::ostream* out) const;

 private:
  Call call_;
  Contract contract_;
};

inline void PrintTo(const Tensor& tensor, std::ostream* out) { *out << tensor.spec().text(); }
// NOLINTEND(readability-identifier-naming)

}  // namespace optest
