#include <unistd.h>

#include "optest/base/text.h"
#include "shared.h"

namespace optest::cli {
namespace {

constexpr const char* kUsualReport = "optest-report.pb";

int list_cases(const Suite& suite) {
  Console console(0, false);
  for (const std::string& error : suite.errors) console.error(error);
  for (const Case& test : suite.cases) std::puts(test.name.c_str());
  return suite.errors.empty() ? 0 : 2;
}

// Every flag that bears on a verdict.
std::string run_flags(const RunFlags& flags) {
  std::string text;
  if (flags.backend != "npu") add_flag(text, "--backend", flags.backend);
  if (flags.cases.seed != "0") add_flag(text, "--seed", flags.cases.seed);
  text += replay_flags(flags.judging) + replay_flags(flags.foreign);
  if (flags.repeats) add_flag(text, "--repeats", std::to_string(*flags.repeats));
  return text;
}

}  // namespace

int run_command(const RunFlags& flags) {
  BackendOptions backend_options = prepare(flags.foreign);
  backend_options.tracing = flags.trace.has_value();
  const Suite suite = select_cases(flags.cases);
  if (flags.list) return list_cases(suite);

  const std::unique_ptr<Backend> backend = make_backend(flags.backend, backend_options);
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

  Console console(suite.cases.size(), flags.quiet);
  const std::string rest = run_flags(flags);
  const auto replay = [&](const Case& test) {
    return fmt::format("run-op-test {} --filter {}{}", shell_quote(test.file.string()),
                       shell_quote(test.name), rest);
  };
  pb::Report report = run_suite(suite, *backend, options, replay, console);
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
