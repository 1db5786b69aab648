#include "check_plan.h"

#include "optest/base/interrupt.h"
#include "optest/base/quoting.h"
#include "optest/check/coverage_lines.h"
#include "optest/check/draft/draft.h"
#include "optest/check/triage/bug_report.h"
#include "optest/check/triage/circuit_breaker.h"

namespace optest::cli {
namespace {

enum class Level : uint8_t { kQuick, kFull };
constexpr Names<Level, 2> kLevelNames{"level", {"quick", "full"}};

SkipRule skip_rule_of(const CheckFlags& flags) {
  return [&flags, breaker = CircuitBreaker(), stopped = false](
             const Case& test, const pb::Report& so_far) mutable -> std::string {
    stopped |= flags.fail_fast && !so_far.cases().empty() &&
               so_far.cases().rbegin()->status() == pb::FAILED;
    return stopped ? "--fail-fast: an earlier case failed" : breaker.reason_to_skip(test, so_far);
  };
}

void print_coverage(const CheckFlags& flags, const CheckConclusion& conclusion,
                    const pb::Report& report, Console& console) {
  if (!flags.run.quiet) {
    for (const std::string& line : pass_lines(report)) console.print(line);
  }
  for (const std::string& line : skip_lines(report)) console.print(line);
  const auto remarks = conclusion.remarks ? conclusion.remarks(report) : note_lines(report);
  for (const std::string& line : remarks) console.print(line);
}

void write_draft(const Path& file, const CheckFlags& flags, const FinishedCheck& run,
                 pb::Report& report, Console& console) {
  try {
    if (!report.complete()) throw Error("the run was cut short");
    console.print(printable(draft_contract(file, flags.run.judging.contract, run.suite, run.results,
                                           run.backend, run.options)));
  } catch (const Error& error) {
    const std::string text = printable(fmt::format("no contract was drafted: {}", error.what()));
    console.error(text);
    report.add_errors(text);
  }
}

}  // namespace

bool is_deep(const CheckFlags& flags) { return kLevelNames.parse(flags.level) == Level::kFull; }

Dims tiles_of(const CheckFlags& flags) {
  Dims tiles;
  for (const std::string& text : flags.tiles) {
    for (const int64_t extent : parse_dims(text)) {
      if (extent < 1 || extent > 1 << 22) {
        throw Error("--tile {}: each extent is from 1 to 2^22", text);
      }
      tiles.push_back(extent);
    }
  }
  return tiles;
}

RunPlan plan_of_check(const CheckFlags& flags, CheckConclusion conclusion) {
  if (flags.draft_contract) require_draftable(*flags.draft_contract, flags.run.judging.contract);
  RunPlan plan{.skip_rule = skip_rule_of(flags)};
  plan.conclude = [&flags, conclusion = std::move(conclusion)](
                      const Suite& suite, Backend& backend, const RunOptions& options,
                      pb::Report& report, Console& console) {
    print_coverage(flags, conclusion, report, console);
    std::vector<Result> results = results_of(report);
    // Whoever cut the run short does not want to wait for experiments.
    const FinishedCheck run{
        suite, results, backend, options, {report.complete() ? flags.budget : 0, flags.failures}};
    try {
      const InterruptScope scope;
      for (const Bug& bug : conclusion.find_bugs(run)) {
        record_bug(bug, results, report);
        console.print(bug_text(bug));
      }
      if (flags.draft_contract) write_draft(*flags.draft_contract, flags, run, report, console);
    } catch (const Interrupted&) {
      console.error("interrupted while looking into the failures; the report has them all");
    }
  };
  return plan;
}

}  // namespace optest::cli
