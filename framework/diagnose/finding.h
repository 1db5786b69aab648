#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

// Internal: the causes of a failure. docs/check.md describes each, and finding.cc ranks them.

namespace optest {

enum class Symptom : uint8_t {
  kAbsoluteError,
  kAttribute,
  kBroadcast,
  kCallOrder,
  kConstant,
  kCrash,
  kData,
  kDeadData,
  kDisplaced,
  kEmpty,
  kFactor,
  kFormula,
  kFromRow,
  kIgnoredAttribute,
  kInPlace,
  kInfinity,
  kInputChanged,
  kInterval,
  kLastTile,
  kLostTerm,
  kMisaligned,
  kNan,
  kNeverWritten,
  kOffset,
  kOldOutput,
  kOneCore,
  kOtherStream,
  kPrecision,
  kRounding,
  kSaturation,
  kSize,
  kStatistics,
  kStrayWrite,
  kStrided,
  kSubnormal,
  kTies,
  kTileEdge,
  kTransposed,
  kUnitAxis,
  kUnrepeatable,
  kZero,
};

std::string_view name_of(Symptom symptom);  // as reports spell it
std::optional<Symptom> symptom_named(std::string_view name);
// Whether `a` says more about a bug than `b`.
bool outranks(Symptom a, Symptom b);
// One bug shows as different symptoms in different cases. Those share a family.
Symptom family_of(Symptom symptom);

struct Finding {
  Symptom symptom;
  std::string summary;
  std::string evidence;
  std::string remedy;          // the contract line that would declare it, for a device rule
  bool by_experiment = false;  // found by running variations of the case
  // No rounding has this effect, so the failure is `wrong` however small its errors are.
  bool proves_wrong = false;
};
using Findings = std::vector<Finding>;

// Keeps one finding for each symptom, drops those that another accounts for, and ranks the rest.
void add_findings(Findings& findings, const Findings& more);
bool has_symptom(const Findings& findings, Symptom symptom);

}  // namespace optest
