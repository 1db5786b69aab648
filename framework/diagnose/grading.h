#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "optest/diagnose/comparer.h"
#include "optest/diagnose/miss_grader.h"
#include "optest/diagnose/severity.h"
#include "optest/judge/verdict.h"

// Internal: the severity of every element of an output, in one byte each.

namespace optest {

enum class Mark : uint8_t { kUnjudged, kRight, kConvention, kImprecise, kWrong };

constexpr Mark mark_of(Severity severity) {
  return static_cast<Mark>(static_cast<int>(Mark::kRight) + static_cast<int>(severity));
}

// A larger output is graded, but gets no marks, so that memory stays bounded.
inline constexpr int64_t kMostMarks = int64_t{1} << 26;

struct Grading {
  Severity severity = Severity::kNone;  // the highest of any element
  std::vector<Mark> marks;              // in row-major order
  SpecialInputs specials;
  int64_t unsure = 0;  // marked as unjudged, though they are probably near misses

  // Of the elements that have that severity:
  int64_t count = 0;
  std::optional<Element> worst;  // the one that is furthest past its limit
  int64_t worst_position = 0;
  int64_t worst_part = 0;  // of the reference
};

// `comparer` is that of the other three arguments. The contract's rules must be the call's own, as
// Contract::for_call gives them.
Grading grade(const Comparer& comparer, const Call& call, const Tensor& output,
              const Contract& contract);

}  // namespace optest
