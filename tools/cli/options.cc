#include "options.h"

#include <cctype>

#include "optest/backend/pt_files.h"
#include "optest/backend/python_operators.h"
#include "optest/base/text.h"
#include "optest/config/contract_file.h"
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
  if (!flags.baseline_backend) return nullptr;
  // A baseline that no threshold used would be ignored in silence.
  if (!needs_baseline(options.method.value_or(Method::kClassic))) {
    throw Error("--baseline-backend serves --thresholds classic and dual:L0 to dual:L2");
  }
  std::unique_ptr<Backend> baseline = make_backend(*flags.baseline_backend, backend_options);
  options.baseline = baseline.get();
  return baseline;
}

pb::Severity least_failing(const JudgeFlags& flags) {
  constexpr Names<int, 3> kFailing{"severity", {"convention", "imprecise", "wrong"}};
  constexpr std::array kSeverities = {pb::CONVENTION, pb::IMPRECISE, pb::WRONG};
  return flags.fail_on ? kSeverities.at(kFailing.parse(*flags.fail_on)) : pb::SEVERITY_UNSPECIFIED;
}

void set_device(const std::string& text, ForeignFlags& flags) {
  const bool named = !text.empty() && std::isalpha(static_cast<unsigned char>(text.front())) != 0;
  const size_t colon = text.find(':');
  if (named) flags.device_name = text.substr(0, colon);
  if (named && colon == std::string::npos) return;
  const int64_t index =
      flag_value("--device", [&] { return parse_int(named ? text.substr(colon + 1) : text); });
  if (index < 0 || index > 65535) throw Error("--device {}: an index is from 0 to 65535", text);
  flags.device = static_cast<int>(index);
}

BackendOptions prepare(const ForeignFlags& flags) {
  BackendOptions options{
      .python = flags.python, .device = flags.device, .device_name = flags.device_name};
  options.timeout_seconds = flags.timeout.value_or(options.timeout_seconds);
  read_pt_files_with_python(options);
  for (const std::string& file : flags.operator_files) register_python_operators(file, options);
  return options;
}

}  // namespace optest::cli
