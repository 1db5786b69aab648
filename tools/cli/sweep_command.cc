#include <algorithm>

#include "check_commands.h"
#include "execute.h"
#include "optest/base/quoting.h"
#include "optest/check/generate/sweep.h"
#include "optest/op/registry.h"
#include "optest/report/result_text.h"
#include "replay.h"

namespace optest::cli {

int sweep_command(SweepFlags flags) {
  flags.run.repeats = flags.run.repeats.value_or(1);
  RunPlan plan;
  plan.cases = [&](const auto& /*backend*/) {
    AttributeTexts attributes;
    for (const std::string& text : flags.attributes) add_attribute_text(attributes, text);
    return select_cases(
        {sweep_cases(Registry::global()[flags.op], parse_dtype(flags.dtype), attributes)},
        flags.run.cases);
  };
  plan.replay = [&](const Case& test) {
    std::string command = fmt::format("run-op-test sweep --op {} --dtype {}", shell_quote(flags.op),
                                      shell_quote(flags.dtype));
    for (const std::string& attribute : flags.attributes) add_flag(command, "--attr", attribute);
    add_flag(command, "--filter", test.name);
    return command;
  };
  plan.conclude = [](const Suite& suite, Backend&, const RunOptions&, pb::Report& report,
                     Console& console) {
    console.print(sweep_table(suite.cases, report));
    const auto failed = std::ranges::find(report.cases(), pb::FAILED, &pb::CaseResult::status);
    if (failed != report.cases().end()) console.print(result_text(*failed));
  };
  return execute(flags.run, plan);
}

}  // namespace optest::cli
