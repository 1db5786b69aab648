#include "shared.h"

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
  Suite suite = load_suite({flags.paths.begin(), flags.paths.end()});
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

void apply(const JudgeFlags& flags, const Contract& usual, RunOptions& options) {
  options.contract = flags.contract ? load_contract(*flags.contract) : usual;
  if (flags.thresholds) options.method = kMethodNames.parse(*flags.thresholds);
  if (flags.report) check_report_path(*flags.report);
}

void add_flag(std::string& command, const char* flag, const std::optional<std::string>& value) {
  if (value) command += fmt::format(" {} {}", flag, shell_quote(*value));
}

int finish(const pb::Report& report, const std::optional<std::string>& path, Console& console) {
  Totals totals = Totals::of(report);
  if (totals.passed + totals.failed + totals.errors == 0) {
    console.error("nothing was judged: every case was skipped");
  }
  try {
    if (path) write_report(*path, report);
  } catch (const Error& error) {
    console.error(error.what());
    ++totals.errors;
  }
  console.summary(totals);
  return totals.exit_code();
}

}  // namespace optest::cli
