#include "optest/diagnose/finding.h"

#include <algorithm>
#include <array>

namespace optest {
namespace {

using enum Symptom;

struct Row {
  Symptom symptom;
  std::string_view name;
  Symptom family = symptom;
};

// The nearer a cause is to the line of code that must change, the higher it stands.
constexpr auto kRanking = std::to_array<Row>({
    // Seen directly, by the guards.
    {kStrayWrite, "stray_write"},
    {kInputChanged, "input_changed"},
    // The way in which the kernel is called. Any pattern in the output follows from that.
    {kCallOrder, "call_order"},
    {kInPlace, "in_place"},
    {kStrided, "strided"},
    {kMisaligned, "misaligned"},
    {kBroadcast, "broadcast"},
    {kDeadData, "dead_data"},
    {kEmpty, "empty"},
    {kUnitAxis, "unit_axis"},
    // The tiling, and memory that the kernel should not have read. A mishandled tail often reads
    // such memory, and a race often hits one core.
    {kLastTile, "last_tile"},
    {kUnrepeatable, "unrepeatable"},
    {kOldOutput, "old_output"},
    {kFromRow, "from_row"},
    {kOneCore, "one_core"},
    {kTileEdge, "tile_edge"},
    // Random numbers.
    {kOtherStream, "other_stream"},
    {kStatistics, "statistics"},
    // Another formula, which gives the kernel's output.
    {kFormula, "formula"},
    {kIgnoredAttribute, "ignored_attribute"},
    {kLostTerm, "lost_term"},
    // Special values, and the direction of rounding.
    {kNan, "nan"},
    {kInfinity, "infinity"},
    {kSubnormal, "subnormal"},
    {kZero, "zero"},
    {kTies, "ties"},
    {kRounding, "rounding"},
    // Something is too narrow, or an index is wrong.
    {kSaturation, "saturation"},
    {kSize, "size"},
    {kNeverWritten, "never_written"},
    {kTransposed, "transposed", kDisplaced},
    {kDisplaced, "displaced"},
    // These say when it fails or by how much, but not why.
    {kAttribute, "attribute"},
    {kAbsoluteError, "absolute_error", kData},
    {kInterval, "interval", kData},
    {kFactor, "factor"},
    {kOffset, "offset"},
    {kPrecision, "precision", kData},
    {kData, "data"},
    {kConstant, "constant", kData},
    {kCrash, "crash"},
});
static_assert(kRanking.size() == static_cast<size_t>(kZero) + 1, "every symptom needs its row");

auto row_of(Symptom symptom) { return std::ranges::find(kRanking, symptom, &Row::symptom); }

bool is_any(const Finding& finding, std::initializer_list<Symptom> symptoms) {
  return std::ranges::count(symptoms, finding.symptom) > 0;
}

// Whether `effect` only follows from `cause`, or says the same less exactly.
bool accounts_for(const Finding& cause, const Finding& effect) {
  // Special or extreme values lie in particular places, and so do the errors that they cause.
  if (cause.by_experiment && !effect.by_experiment) {
    const bool in_a_place = is_any(effect, {kLastTile, kOneCore, kTileEdge});
    if (is_any(cause, {kNan, kInfinity, kSubnormal, kZero, kData})) {
      return in_a_place || effect.symptom == kFromRow;
    }
    if (cause.symptom == kSize) return in_a_place;
    if (is_any(cause, {kLastTile, kAttribute})) return effect.symptom == kFromRow;
  }
  if (is_any(cause, {kFormula, kIgnoredAttribute, kLostTerm})) {
    return is_any(effect, {kAttribute, kAbsoluteError, kInterval, kFactor, kOffset, kPrecision,
                           kData, kConstant});
  }
  if (is_any(cause, {kInterval, kAbsoluteError, kSaturation})) return effect.symptom == kData;
  return cause.symptom == kOldOutput && effect.symptom == kNeverWritten;
}

// Of two findings with one symptom: a device rule is the most exact, and a pattern the least.
int exactness(const Finding& finding) {
  if (!finding.remedy.empty()) return 2;
  return finding.by_experiment ? 1 : 0;
}

}  // namespace

std::string_view name_of(Symptom symptom) { return row_of(symptom)->name; }

std::optional<Symptom> symptom_named(std::string_view name) {
  const auto row = std::ranges::find(kRanking, name, &Row::name);
  return row == kRanking.end() ? std::nullopt : std::optional(row->symptom);
}

bool outranks(Symptom a, Symptom b) { return row_of(a) < row_of(b); }

Symptom family_of(Symptom symptom) { return row_of(symptom)->family; }

void add_findings(Findings& findings, const Findings& more) {
  Findings all = findings;
  all.insert(all.end(), more.begin(), more.end());
  findings.clear();
  for (const Finding& finding : all) {
    const auto is_its_cause = [&](const Finding& other) { return accounts_for(other, finding); };
    if (std::ranges::any_of(all, is_its_cause)) continue;
    const auto same = std::ranges::find(findings, finding.symptom, &Finding::symptom);
    if (same == findings.end()) {
      findings.push_back(finding);
    } else if (exactness(finding) > exactness(*same)) {
      *same = finding;
    }
  }
  std::ranges::sort(findings, outranks, &Finding::symptom);
}

bool has_symptom(const Findings& findings, Symptom symptom) {
  return std::ranges::count(findings, symptom, &Finding::symptom) > 0;
}

}  // namespace optest
