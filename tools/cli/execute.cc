#include "execute.h"

#include <unistd.h>

#include "optest/base/text.h"

namespace optest::cli {
namespace {

constexpr const char* kUsualReport = "optest-report.pb";

int list_cases(const Suite& suite) {
  Console console(0, Console::Listing::kAll);
  for (const std::string& error : suite.errors) console.error(error);
  for (const Case& test : suite.cases) std::puts(test.name.c_str());
  return suite.errors.empty() ? 0 : 2;
}

}  // namespace

std::string replay_flags(const RunFlags& flags) {
  std::string text;
  if (flags.backend != "npu") add_flag(text, "--backend", flags.backend);
  if (flags.cases.seed != "0") add_flag(text, "--seed", flags.cases.seed);
  text += replay_flags(flags.judging) + replay_flags(flags.foreign);
  if (flags.repeats) add_flag(text, "--repeats", std::to_string(*flags.repeats));
  return text;
}

int execute(const RunFlags& flags, const RunPlan& plan) {
  BackendOptions backend_options = prepare(flags.foreign);
  backend_options.tracing = flags.trace.has_value();
  std::unique_ptr<Backend> backend;
  const auto started = [&]() -> Backend& {
    if (!backend) backend = make_backend(flags.backend, backend_options);
    return *backend;
  };
  const Suite suite = plan.cases(started);
  if (flags.list) return list_cases(suite);

  started();
  RunOptions options{.repeats = flags.repeats};
  apply(flags.cases, options);
  const std::unique_ptr<Backend> baseline =
      apply(flags.judging, backend->contract(), backend_options, options);
  Trace trace;
  if (flags.trace) {
    if (backend->is_foreign()) throw Error("--trace: only the NPU model has a timeline");
    require_writable(*flags.trace);
    options.trace = &trace;
  }

  const auto listing = flags.quiet ? Console::Listing::kAllButPasses : Console::Listing::kAll;
  Console console(suite.cases.size(), plan.conclude ? Console::Listing::kNone : listing);
  const std::string rest = replay_flags(flags);
  const auto replay = [&](const Case& test) { return plan.replay(test) + rest; };
  pb::Report report = run_suite(suite, *backend, options, replay, console);
  if (plan.conclude) plan.conclude(suite, *backend, options, report, console);
  try {
    if (flags.trace) write_file(*flags.trace, trace.json());
  } catch (const Error& error) {
    console.error(error.what());
    report.add_errors(printable(error.what()));
  }
  // A report that nobody asked for neither fails a run in a read-only folder, nor replaces the
  // last one when nothing ran.
  const bool usual = !flags.judging.report && report.cases_size() > 0 && access(".", W_OK) == 0;
  return finish(report, usual ? kUsualReport : flags.judging.report, console);
}

}  // namespace optest::cli
