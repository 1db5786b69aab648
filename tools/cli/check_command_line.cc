#include <memory>

#include "check_commands.h"
#include "parser.h"

namespace optest::cli {
namespace {

// Returns --reference.
CLI::Option* add_problem_flags(CLI::App& app, ProblemFlags& flags) {
  CLI::Option* reference =
      app.add_option("--reference", flags.reference,
                     "The kernel's PyTorch reference; or a KernelBench file, a definition.json "
                     "or a CANN-Bench folder")
          ->type_name("FILE.py[:NAME]");
  app.add_option("--inputs", flags.inputs, "Makes one call's arguments (default: the reference's)")
      ->type_name("FILE.py[:NAME]")
      ->needs(reference);
  app.add_option("--workloads", flags.workloads, "Those of a definition.json")
      ->type_name("FILE")
      ->needs(reference);
  add_repeated(app, "--size", flags.sizes, "Hold a size of `inputs` at these values")
      ->type_name("NAME=V[,V]...")
      ->needs(reference);
  app.add_flag("--backward", flags.backward, "Also judge the gradients that autograd gives")
      ->needs(reference);
  add_repeated(app, "--case", flags.cases, "Run just the case of this name")
      ->type_name("NAME")
      ->needs(reference);
  return reference;
}

void add_check(CLI::App& parent, int& exit_code) {
  const auto flags = std::make_shared<CheckFlags>();
  CLI::App& app = *parent.add_subcommand(
      "check", "Write the cases itself, find the bugs, and say what they are");
  app.footer(
      "Example:\n  run-op-test check --reference rope.py --kernel rope.py --device cuda\n"
      "  run-op-test check --op softmax --dtype float16 --backend python:kernels.py");
  CLI::Option* reference = add_problem_flags(app, flags->problem);
  CLI::Option* kernel =
      app.add_option("--kernel", flags->kernel,
                     "A function on torch tensors; `reference` is the problem's own, run plainly")
          ->type_name("FILE.py[:NAME]");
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
      ->check(real_range(0, 1e6));
  app.add_flag("--fail-fast", flags->fail_fast, "Skip the cases after the first that fails");
  app.add_option("--draft-contract", flags->draft_contract,
                 "Write a contract that admits the imprecise and convention findings")
      ->type_name("FILE");
  app.add_option("--host", flags->host)->group("");  // for optest.check
  add_run_flags(app, flags->run);
  kernel->excludes("--backend");
  for (const char* flag : {"--op", "--attr", "--align", "--huge", "--emit", "--backend"}) {
    reference->excludes(flag);
  }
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
