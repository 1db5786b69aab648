#include "optest/judge/verdict.h"

#include <fmt/format.h>

#include <algorithm>

#include "optest/base/text.h"
#include "optest/judge/element_text.h"

namespace optest {
namespace {

std::string count_line(const Verdict& verdict) {
  const Counts& counts = verdict.counts;
  std::string line =
      fmt::format("{}{} of {} outputs {} wrong", counts.unrefined > 0 ? "up to " : "", counts.wrong,
                  counts.judged, counts.wrong == 1 ? "is" : "are");
  if (counts.wrong > 1) line += fmt::format(", from [{}] on", list_text(verdict.first_wrong));
  if (counts.wrong_class > 0) {
    line += fmt::format("; {} mismatch in NaN or infinity", counts.wrong_class);
  }
  return line;
}

}  // namespace

bool Verdict::passed() const { return std::ranges::all_of(checks, &Check::passed); }

std::string Verdict::explanation() const {
  if (passed()) return "";
  std::vector<std::string> lines;
  if (counts.wrong > 0) lines.push_back(count_line(*this));
  if (worst) lines.push_back(worst_text(*worst));
  for (const Check& check : checks) {
    if (check.passed) continue;
    lines.push_back(check.metric == "limit_used"
                        ? "limit: " + check.source
                        : fmt::format("{} is {:.3g}, against a threshold of {:.3g} ({})",
                                      check.metric, check.value, check.threshold, check.source));
  }
  return join(lines, "\n");
}

}  // namespace optest
