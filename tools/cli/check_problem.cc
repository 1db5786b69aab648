// `check --reference`: a kernel against the PyTorch that its author already has.

#include "check_plan.h"
#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/config/contract_file.h"
#include "optest/problem/recipe_triage.h"
#include "replay.h"

namespace optest::cli {
namespace {

ProblemRequest request_of(const CheckFlags& flags, uint64_t seed) {
  ProblemRequest request{.choice = {is_deep(flags), seed, tiles_of(flags)},
                         .fail_fast = flags.fail_fast};
  for (const std::string& name : flags.dtypes) request.dtypes.push_back(parse_dtype(name));
  for (const std::string& text : flags.problem.sizes) {
    const size_t sign = text.find('=');
    if (sign == std::string::npos || sign + 1 == text.size()) {
      throw Error("--size {}: write NAME=VALUE, as in width=768,4096", text);
    }
    std::vector<std::string>& values = request.held[std::string(trim(text.substr(0, sign)))];
    for (const std::string& value : split(text.substr(sign + 1), ',')) {
      values.emplace_back(trim(value));
    }
  }
  return request;
}

// Without the flags that bear on the verdict.
std::string replay_command(const CheckFlags& flags, const std::vector<std::string>& names) {
  std::string command = "run-op-test check";
  add_flag(command, "--reference", flags.problem.reference);
  add_flag(command, "--kernel", flags.kernel);
  add_flag(command, "--inputs", flags.problem.inputs);
  add_flag(command, "--workloads", flags.problem.workloads);
  if (flags.problem.backward) command += " --backward";
  for (const std::string& name : names) add_flag(command, "--case", name);
  return command;
}

Suite cases_of(const CheckFlags& flags, ProblemSuite& problem, Backend& backend) {
  Suite suite;
  for (const std::string& name : flags.problem.cases) suite.cases.push_back(problem.named(name));
  if (suite.cases.empty()) {
    RunOptions options;
    apply(flags.run.cases, options);
    if (const auto& contract = flags.run.judging.contract) {
      options.contract = load_contract(*contract);
    }
    suite = problem.generate(request_of(flags, options.seed), backend, options);
  }
  return select_cases(std::move(suite), flags.run.cases);
}

std::vector<Bug> find_bugs(const CheckFlags& flags, ProblemSuite& problem,
                           const FinishedCheck& run) {
  const auto replay = [&](const std::vector<std::string>& names, int repeats) {
    RunFlags again = flags.run;
    if (repeats > 0) again.repeats = repeats;
    return replay_command(flags, names) + replay_flags(again);
  };
  return triage_recipes(problem, run.results, run.backend, run.options, run.triage, replay);
}

}  // namespace

int check_problem(CheckFlags flags) {
  if (!flags.kernel) {
    throw Error("--reference needs --kernel FILE.py[:NAME]; `--kernel reference` tries it alone");
  }
  flags.run.backend_is_implied = true;
  const ProblemFlags& named = flags.problem;
  std::shared_ptr<const PythonHost> host;
  std::optional<ProblemSuite> problem;
  RunPlan plan = plan_of_check(
      flags,
      {.find_bugs = [&](const FinishedCheck& run) { return find_bugs(flags, *problem, run); },
       .remarks = [&](const pb::Report& report) { return problem->remarks(report); }});
  plan.prepare_backends = [&](BackendOptions& options) {
    const ProblemFiles files{*named.reference, named.inputs.value_or(""),
                             named.workloads.value_or(""), named.backward};
    options.host = host = std::make_shared<PythonHost>(options, files, flags.host);
  };
  plan.cases = [&](const std::function<Backend&()>& backend) {
    problem.emplace(*host);
    plan.files = problem->worker().outline().files;
    plan.files.push_back(file_named_in(*named.reference));
    Suite suite = cases_of(flags, *problem, backend());
    plan.dropped = problem->dropped();
    return suite;
  };
  plan.replay = [&](const Case& test) { return replay_command(flags, {test.name}); };
  return execute(flags.run, plan);
}

}  // namespace optest::cli
