#include <algorithm>

#include "check_commands.h"
#include "execute.h"
#include "optest/base/interrupt.h"
#include "optest/base/quoting.h"
#include "optest/check/coverage_lines.h"
#include "optest/check/generate/generate.h"
#include "optest/check/triage/bug_report.h"
#include "optest/check/triage/case_writer.h"
#include "optest/check/triage/circuit_breaker.h"
#include "optest/check/triage/summary.h"
#include "optest/check/triage/triage.h"
#include "optest/config/contract_file.h"
#include "optest/op/registry.h"
#include "optest/suite/inputs.h"
#include "replay.h"

namespace optest::cli {
namespace {

enum class Level : uint8_t { kQuick, kFull };
constexpr Names<Level, 2> kLevelNames{"level", {"quick", "full"}};

Generation generation_of(const CheckFlags& flags, Backend& backend) {
  RunOptions options;
  apply(flags.run.cases, options);
  const std::optional<std::string>& contract = flags.run.judging.contract;
  Generation generation{.deep = kLevelNames.parse(flags.level) == Level::kFull,
                        .huge = flags.huge,
                        .seed = options.seed,
                        .alignment = flags.alignment.value_or(0),
                        .contract = contract ? load_contract(*contract) : backend.contract(),
                        .negative_strides = backend.takes_negative_strides(),
                        .offers = [&](const Signature& signature, bool in_place) {
                          return backend.offers(signature, in_place);
                        }};
  for (const std::string& text : flags.attributes) add_attribute_text(generation.attributes, text);
  for (const std::string& text : flags.tiles) {
    for (const int64_t extent : parse_dims(text)) {
      if (extent < 1 || extent > 1 << 22) {
        throw Error("--tile {}: each extent is from 1 to 2^22", text);
      }
      generation.tiles.push_back(extent);
    }
  }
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

void conclude(const CheckFlags& flags, const Suite& suite, Backend& backend,
              const RunOptions& options, pb::Report& report, Console& console) {
  if (!flags.run.quiet) {
    for (const std::string& line : pass_lines(report)) console.print(line);
  }
  for (const std::string& line : skip_lines(report)) console.print(line);
  std::vector<Result> results = results_of(report);
  try {
    const InterruptScope scope;
    // Whoever cut the run short does not want to wait for experiments.
    const TriageOptions triage_options{report.complete() ? flags.budget : 0, flags.failures};
    for (const Bug& bug : triage(suite, results, backend, options, triage_options)) {
      if (!bug.saved.empty()) {
        RunFlags again = flags.run;
        if (!bug.replay_flags.empty()) again.repeats.reset();
        bug.results.front()->replay = "run-op-test " + shell_quote(bug.saved.string()) +
                                      replay_flags(again) + bug.replay_flags;
      }
      record_bug(bug, results, report);
      console.print(bug_text(bug));
    }
  } catch (const Interrupted&) {
    console.error("interrupted while looking into the failures; the report has them all");
  }
}

}  // namespace

int check_command(const CheckFlags& flags) {
  RunPlan plan;
  plan.cases = [&](const std::function<Backend&()>& backend) {
    Suite suite = generate(flags, backend(), plan.dropped);
    if (flags.emit) emit(suite, *flags.emit);
    return suite;
  };
  plan.replay = [&](const Case& test) { return replay_command(flags, test); };
  CircuitBreaker breaker;
  plan.skip_rule = [&](const Case& test, const pb::Report& so_far) {
    return breaker.reason_to_skip(test, so_far);
  };
  plan.conclude = [&](auto&... arguments) { conclude(flags, arguments...); };
  return execute(flags.run, plan);
}

}  // namespace optest::cli
