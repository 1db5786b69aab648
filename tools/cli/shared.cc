#include "shared.h"

#include <algorithm>

#include "optest/backend/python_operators.h"
#include "optest/base/text.h"
#include "optest/report/report_file.h"
#include "optest/suite/contract_file.h"
#include "optest/suite/loader.h"

namespace optest::cli {
namespace {

template <class Parse>
auto flag_value(const char* flag, Parse parse) {
  try {
    return parse();
  } catch (const Error& error) {
    throw Error("{}: {}", flag, error.what());
  }
}

}  // namespace

Suite select_cases(const CaseFlags& flags) {
  return select_cases(load_suite({flags.paths.begin(), flags.paths.end()}), flags);
}

Suite select_cases(Suite suite, const CaseFlags& flags) {
  const size_t loaded = suite.cases.size();
  const Selection selection{flags.filters, flags.tags, flags.excluded_tags};
  std::erase_if(suite.cases, [&](const Case& test) { return !selection.admits(test); });
  if (suite.cases.empty() && loaded > 0) {
    const std::string asked =
        flags.filters.empty() ? "the tags" : "--filter " + join(flags.filters, " or ");
    suite.errors.push_back(
        fmt::format("none of the {} cases matches {}; a filter is a glob over the whole name, and "
                    "--list shows the names",
                    loaded, asked));
  }
  return suite;
}

void apply(const CaseFlags& flags, RunOptions& options) {
  options.seed = flag_value("--seed", [&] { return parse_uint(flags.seed); });
  if (!flags.max_elements) return;
  const std::string& text = *flags.max_elements;
  options.max_elements = flag_value("--max-elements", [&] {
    const Number limit = Number::parse(text);
    if (limit.real() < 0 || !limit.fits(DType::kInt64)) throw Error("'{}' is not a count", text);
    return limit.bits();
  });
}

std::unique_ptr<Backend> apply(const JudgeFlags& flags, const Contract& usual,
                               const BackendOptions& backend_options, RunOptions& options) {
  options.contract = flags.contract ? load_contract(*flags.contract) : usual;
  if (flags.thresholds) options.method = kMethodNames.parse(*flags.thresholds);
  if (flags.report) check_report_path(*flags.report);
  if (!flags.baseline_backend) return nullptr;
  // A baseline that no threshold used would be ignored in silence.
  if (!needs_baseline(options.method.value_or(Method::kClassic))) {
    throw Error("--baseline-backend serves --thresholds classic and dual:L0 to dual:L2");
  }
  std::unique_ptr<Backend> baseline = make_backend(*flags.baseline_backend, backend_options);
  options.baseline = baseline.get();
  return baseline;
}

BackendOptions prepare(const ForeignFlags& flags) {
  BackendOptions options{flags.python, flags.device};
  options.timeout_seconds = flags.timeout.value_or(options.timeout_seconds);
  for (const std::string& file : flags.operator_files) register_python_operators(file, options);
  return options;
}

std::string replay_flags(const JudgeFlags& flags) {
  std::string text;
  add_flag(text, "--contract", flags.contract);
  add_flag(text, "--thresholds", flags.thresholds);
  add_flag(text, "--baseline-backend", flags.baseline_backend);
  return text;
}

std::string replay_flags(const ForeignFlags& flags) {
  std::string text;
  for (const std::string& file : flags.operator_files) add_flag(text, "--ops", file);
  add_flag(text, "--python", flags.python);
  if (flags.device) add_flag(text, "--device", std::to_string(*flags.device));
  if (flags.timeout) add_flag(text, "--timeout", fmt::format("{}", *flags.timeout));
  return text;
}

void add_flag(std::string& command, const char* flag, const std::optional<std::string>& value) {
  if (value) command += fmt::format(" {} {}", flag, shell_quote(*value));
}

bool complain_if_unpaired(const pb::Report& report, Console& console) {
  const auto paired = [](const pb::CaseResult& result) {
    return result.against().sample_count() > 0;
  };
  const bool unpaired = std::ranges::any_of(report.cases(), &pb::CaseResult::has_against) &&
                        std::ranges::none_of(report.cases(), paired);
  if (unpaired) {
    console.error(fmt::format("--against: {} passed none of these cases, so no time was compared",
                              report.run().against()));
  }
  return unpaired;
}

int finish(const pb::Report& report, const std::optional<std::string>& path, Console& console,
           const GateLimits& limits, Journal* journal) {
  Totals totals = Totals::of(report);
  if (totals.passed + totals.failed + totals.errors == 0) {
    console.error(report.cases().empty() && report.run().has_shard()
                      ? "nothing was judged: there are more shards than cases"
                      : "nothing was judged: every case was skipped");
  }
  try {
    if (path) write_report(*path, report);
    if (journal != nullptr && report.complete()) journal->discard();
  } catch (const Error& error) {
    console.error(error.what());
    if (journal != nullptr) {
      console.note("--resume takes the results up from the journal beside it");
    }
    ++totals.errors;
  }
  bool slower = false;
  if (!report.run().against().empty()) {
    const GateResult result = gate_against_other_build(report, limits);
    console.print(result.text());
    slower = result.count(GateChange::Kind::kRegression) > 0;
    if (complain_if_unpaired(report, console)) ++totals.errors;
  }
  console.summary(totals);
  return slower ? 1 : totals.exit_code();
}

}  // namespace optest::cli
