#pragma once

#include <gtest/gtest.h>

#include <string>

#include "optest/testing/testing.h"

namespace optest::testing {

// For EXPECT_TRUE. GoogleMock's HasSubstr would double each test file's time to compile.
inline ::testing::AssertionResult mentions(const std::string& text, const std::string& part) {
  if (text.find(part) != std::string::npos) return ::testing::AssertionSuccess();
  return ::testing::AssertionFailure() << "\"" << part << "\" is not in: " << text;
}

inline ::testing::AssertionResult fails_with(const Summary& summary, const std::string& part) {
  if (summary.status != "FAILED") {
    return ::testing::AssertionFailure() << summary.status << ": " << summary.message;
  }
  return mentions(summary.message, part);
}

}  // namespace optest::testing
