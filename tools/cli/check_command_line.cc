#include <memory>

#include "check_commands.h"
#include "parser.h"

namespace optest::cli {
namespace {

void add_check(CLI::App& parent, int& exit_code) {
  const auto flags = std::make_shared<CheckFlags>();
  CLI::App& app = *parent.add_subcommand(
      "check", "Write the cases itself, find the bugs, and say what they are");
  app.footer(
      "Example:\n  run-op-test check --op softmax --dtype float16 --backend python:kernels.py");
  add_repeated(app, "--op", flags->ops, "An operator (default: all that the backend defines)");
  add_repeated(app, "--dtype", flags->dtypes, "A type of the data (default: all that it takes)");
  app.add_option("--level", flags->level, "quick (default), or full, which also draws from --seed");
  add_repeated(app, "--attr", flags->attributes, "Hold an attribute at one value")
      ->type_name("NAME=VALUE");
  add_repeated(app, "--tile", flags->tiles,
               "The kernel's tile, such as 128 or 16x64, to aim shapes at");
  app.add_option("--align", flags->alignment,
                 "The kernel's alignment, to aim rows and addresses at")
      ->type_name("BYTES")
      ->check(CLI::Range(1, 1 << 16));
  app.add_flag("--huge", flags->huge, "Also a case of more than 2^31 elements");
  app.add_option("--emit", flags->emit, "Also write the cases as files; with --list, only that")
      ->type_name("DIR");
  app.add_option("--failures", flags->failures, "Where failing cases are saved (default: failures)")
      ->type_name("DIR");
  app.add_option("--budget", flags->budget,
                 "For diagnosing and shrinking each operator's failures (default 10)")
      ->type_name("SECONDS")
      ->check(CLI::Range(0.0, 1e6));
  add_run_flags(app, flags->run);
  app.callback([flags, &exit_code] { exit_code = check_command(*flags); });
}

void add_sweep(CLI::App& parent, int& exit_code) {
  const auto flags = std::make_shared<SweepFlags>();
  CLI::App& app =
      *parent.add_subcommand("sweep", "Try every bit pattern of a unary operator's input");
  app.footer("Example:\n  run-op-test sweep --op exp --dtype float16");
  app.add_option("--op", flags->op, "The operator")->required();
  app.add_option("--dtype", flags->dtype, "The input's type, of up to 32 bits")->required();
  add_repeated(app, "--attr", flags->attributes, "An attribute")->type_name("NAME=VALUE");
  add_run_flags(app, flags->run);
  app.callback([flags, &exit_code] { exit_code = sweep_command(*flags); });
}

}  // namespace

void add_generating_commands(CLI::App& parent, int& exit_code) {
  add_check(parent, exit_code);
  add_sweep(parent, exit_code);
}

}  // namespace optest::cli
