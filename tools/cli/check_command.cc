#include <algorithm>

#include "check_plan.h"
#include "optest/backend/python_host.h"
#include "optest/base/quoting.h"
#include "optest/check/generate/generate.h"
#include "optest/check/triage/case_writer.h"
#include "optest/check/triage/triage.h"
#include "optest/config/contract_file.h"
#include "optest/op/registry.h"
#include "optest/suite/inputs.h"
#include "replay.h"

namespace optest::cli {
namespace {

Generation generation_of(const CheckFlags& flags, Backend& backend) {
  RunOptions options;
  apply(flags.run.cases, options);
  const std::optional<std::string>& contract = flags.run.judging.contract;
  Generation generation{.deep = is_deep(flags),
                        .huge = flags.huge,
                        .seed = options.seed,
                        .alignment = flags.alignment.value_or(0),
                        .contract = contract ? load_contract(*contract) : backend.contract(),
                        .negative_strides = backend.takes_negative_strides(),
                        .offers = [&](const Signature& signature, bool in_place) {
                          return backend.offers(signature, in_place);
                        }};
  for (const std::string& text : flags.attributes) add_attribute_text(generation.attributes, text);
  generation.tiles = tiles_of(flags);
  return generation;
}

std::vector<const Operator*> operators_of(const CheckFlags& flags,
                                          const AttributeTexts& attributes) {
  std::vector<const Operator*> ops =
      flags.ops.empty() ? Registry::global().all() : std::vector<const Operator*>{};
  for (const std::string& name : flags.ops) {
    const Operator* op = &Registry::global()[name];
    if (std::ranges::count(ops, op) == 0) ops.push_back(op);
  }
  for (const auto& [name, value] : attributes) {
    const auto owner = std::ranges::find_if(
        ops, [&name = name](const Operator* op) { return op->has_attribute(name); });
    if (owner == ops.end() && ops.size() > 1) {
      throw Error("--attr: no operator here has an attribute '{}'; `run-op-test list` shows them",
                  name);
    }
    (owner == ops.end() ? ops.front() : *owner)->attribute(name).parse(value);
  }
  return ops;
}

// float32 first, so that it gives the examples.
DTypes types_of(const CheckFlags& flags, const Operator& op) {
  DTypes asked;
  for (const std::string& name : flags.dtypes) asked.push_back(parse_dtype(name));
  DTypes types = op.dtypes;
  if (std::erase(types, DType::kFloat32) > 0) types.insert(types.begin(), DType::kFloat32);
  std::erase_if(types, [&](DType dtype) {
    return asked.empty() ? op.narrow_types_on_request && is_narrow(dtype)
                         : std::ranges::count(asked, dtype) == 0;
  });
  if (types.empty() && !flags.ops.empty()) {
    std::vector<std::string> names;
    for (const DType dtype : op.dtypes) names.emplace_back(name_of(dtype));
    throw Error("{} does not take {}; it takes {}", op.name, join(flags.dtypes, " or "),
                join(names, ", "));
  }
  return types;
}

Suite generate(const CheckFlags& flags, Backend& backend, std::vector<pb::Dropped>& dropped) {
  Generation generation = generation_of(flags, backend);
  generation.dropped = &dropped;
  Console console(0, Console::Listing::kAll);
  for (const std::string& doubt : backend.doubts()) console.note(doubt);
  Suite suite;
  for (const Operator* op : operators_of(flags, generation.attributes)) {
    const size_t before = suite.cases.size();
    for (const DType dtype : types_of(flags, *op)) {
      try {
        std::ranges::move(generate_cases(*op, dtype, generation), std::back_inserter(suite.cases));
      } catch (const Unsupported& misfit) {
        // The kernels have a function that only shares the operator's name.
        if (!flags.ops.empty()) throw Error("{}", misfit.what());
        console.note(fmt::format("{} is not tested: {}", op->name, misfit.what()));
        break;
      } catch (const Error& error) {
        // Said once, as a missing package or parameter would spoil hundreds of cases alike.
        if (std::ranges::count(suite.errors, error.what()) == 0) {
          suite.errors.emplace_back(error.what());
        }
      }
    }
    if (suite.cases.size() == before && !flags.ops.empty() && suite.errors.empty()) {
      suite.errors.push_back(
          fmt::format("{} defines no {}, or none of its calls is legal and within the contract",
                      backend.name(), op->name));
    }
  }
  if (suite.cases.empty() && suite.errors.empty()) {
    throw Error("{} defines no operator{}; `run-op-test list` shows their names and types",
                backend.name(),
                flags.dtypes.empty() ? "" : " that takes " + join(flags.dtypes, " or "));
  }
  for (const auto& [name, value] : generation.attributes) {
    const auto takes = [&name = name](const Case& test) { return test.op->has_attribute(name); };
    if (!suite.cases.empty() && std::ranges::none_of(suite.cases, takes)) {
      throw Error("--attr: none of the operators that {} defines has {}", backend.name(), name);
    }
  }
  return select_cases(std::move(suite), flags.run.cases);
}

void emit(const Suite& suite, const Path& folder) {
  for (auto first = suite.cases.begin(); first != suite.cases.end();) {
    const auto last = std::find_if(first, suite.cases.end(),
                                   [&](const Case& test) { return test.op != first->op; });
    write_cases(folder / (first->op->name + ".textproto"), {first, last});
    first = last;
  }
}

std::string replay_command(const CheckFlags& flags, const Case& test) {
  const std::string_view dtype = name_of(checked_signature(test).data_type());
  std::string command =
      fmt::format("run-op-test check --op {} --dtype {}", shell_quote(test.op->name), dtype);
  if (flags.level != "quick") add_flag(command, "--level", flags.level);
  for (const std::string& attribute : flags.attributes) {
    if (test.op->has_attribute(trim(attribute.substr(0, attribute.find('='))))) {
      add_flag(command, "--attr", attribute);
    }
  }
  for (const std::string& tile : flags.tiles) add_flag(command, "--tile", tile);
  if (flags.alignment) add_flag(command, "--align", std::to_string(*flags.alignment));
  if (flags.huge) command += " --huge";
  add_flag(command, "--filter", test.name);
  return command;
}

std::vector<Bug> find_bugs(const CheckFlags& flags, const FinishedCheck& run) {
  std::vector<Bug> bugs = triage(run.suite, run.results, run.backend, run.options, run.triage);
  for (const Bug& bug : bugs) {
    if (bug.saved.empty()) continue;
    RunFlags again = flags.run;
    if (!bug.replay_flags.empty()) again.repeats.reset();
    bug.results.front()->replay =
        "run-op-test " + shell_quote(bug.saved.string()) + replay_flags(again) + bug.replay_flags;
  }
  return bugs;
}

int check_operators(const CheckFlags& flags) {
  if (flags.kernel && flags.ops.size() != 1) {
    throw Error("--kernel needs --reference, or one --op to say which operator it is");
  }
  RunPlan plan = plan_of_check(
      flags, {.find_bugs = [&](const FinishedCheck& run) { return find_bugs(flags, run); }});
  plan.prepare_backends = [&](BackendOptions& options) {
    if (!flags.kernel) return;
    options.host = std::make_shared<PythonHost>(options, ProblemFiles(), flags.host);
  };
  plan.cases = [&](const std::function<Backend&()>& backend) {
    Suite suite = generate(flags, backend(), plan.dropped);
    if (flags.emit) emit(suite, *flags.emit);
    return suite;
  };
  plan.replay = [&](const Case& test) { return replay_command(flags, test); };
  return execute(flags.run, plan);
}

}  // namespace

int check_command(CheckFlags flags) {
  if (flags.kernel) flags.run.backend = "kernel:" + *flags.kernel;
  return flags.problem.reference ? check_problem(flags) : check_operators(flags);
}

}  // namespace optest::cli
