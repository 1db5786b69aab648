#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "optest/base/names.h"

namespace optest {

// What a failure looks like. Where several apply, the earlier says more about the bug.
// docs/check.md describes each.
enum class Symptom : uint8_t {
  kStrayWrite,
  kInputChanged,
  kCallOrder,
  kInPlace,
  kStrided,
  kMisaligned,
  kBroadcast,
  kEmpty,
  kLastTile,
  kUnrepeatable,
  kOldOutput,
  kOneCore,
  kTileEdge,
  kOtherStream,
  kStatistics,
  kNan,
  kInfinity,
  kSubnormal,
  kZero,
  kTies,
  kRounding,
  kSize,
  kNeverWritten,
  kTransposed,
  kDisplaced,
  kAttribute,
  kInterval,
  kFactor,
  kOffset,
  kPrecision,
  kData,
  kConstant,
  kCrash,
};
inline constexpr Names<Symptom, 33> kSymptomNames{
    "cause",
    {"stray_write", "input_changed", "call_order", "in_place",     "strided",       "misaligned",
     "broadcast",   "empty",         "last_tile",  "unrepeatable", "old_output",    "one_core",
     "tile_edge",   "other_stream",  "statistics", "nan",          "infinity",      "subnormal",
     "zero",        "ties",          "rounding",   "size",         "never_written", "transposed",
     "displaced",   "attribute",     "interval",   "factor",       "offset",        "precision",
     "data",        "constant",      "crash"}};

struct Finding {
  Symptom symptom;
  std::string summary;
  std::string evidence;
  std::string remedy;  // the contract line that would declare it, for a device rule
};
using Findings = std::vector<Finding>;

// Adds those whose symptom is new, and keeps the list in the order of the symptoms.
void add_findings(Findings& findings, const Findings& more);
bool has_symptom(const Findings& findings, Symptom symptom);

}  // namespace optest
