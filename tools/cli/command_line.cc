#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <iostream>
#include <span>

#include "commands.h"
#include "optest/base/parallel.h"
#include "optest/base/quoting.h"
#include "optest/report/version.h"
#include "options.h"
#include "parser.h"
#include "usage_errors.h"

namespace optest::cli {

CLI::Option* add_repeated(CLI::App& app, const char* name, std::vector<std::string>& values,
                          const char* help) {
  return app.add_option(name, values, help)->allow_extra_args(false);
}

void add_case_flags(CLI::App& app, CaseFlags& flags) {
  add_repeated(app, "--filter", flags.filters, "Only cases whose name matches")->type_name("GLOB");
  add_repeated(app, "--tag", flags.tags, "Only cases with this tag");
  add_repeated(app, "--exclude-tag", flags.excluded_tags, "Leave out cases with this tag");
  app.add_option("--max-elements", flags.max_elements, "Skip cases that hold a larger tensor")
      ->type_name("N");
  app.add_option("--seed", flags.seed, "Of the random inputs (default 0)")->type_name("N");
}

void add_judge_flags(CLI::App& app, JudgeFlags& flags) {
  app.add_option("--contract", flags.contract, "default, ieee, relaxed, or a contract file");
  app.add_option("--thresholds", flags.thresholds,
                 "dynamic (default), classic, dual:L0, dual:L1, dual:L2, or file");
  app.add_option("--baseline-backend", flags.baseline_backend,
                 "The baseline of classic and dual thresholds")
      ->type_name("BACKEND");
  app.add_option("--fail-on", flags.fail_on,
                 "The least severity that exits 1: convention (default), imprecise or wrong")
      ->type_name("SEVERITY");
  app.add_option("--report", flags.report, "The report: .pb or .textproto")->type_name("FILE");
  app.add_option_function<int>("--jobs", set_thread_count, "Threads (default: one for each core)")
      ->check(CLI::Range(1, 4096));
}

CLI::Validator real_range(double least, double most) {
  const auto problem = [](const std::string& text) {
    return std::isnan(std::strtod(text.c_str(), nullptr)) ? "'" + text + "' is not a number" : "";
  };
  return CLI::Range(least, most) & CLI::Validator(problem, "");
}

void add_foreign_flags(CLI::App& app, ForeignFlags& flags) {
  add_repeated(app, "--ops", flags.operator_files, "A Python file that defines operators")
      ->type_name("FILE.py");
  app.add_option("--python", flags.python, "The interpreter (default $OPTEST_PYTHON, or python3)")
      ->type_name("EXE");
  app.add_option_function<std::string>(
         "--device", [&flags](const std::string& text) { set_device(text, flags); },
         "Which of the backend's devices; with --kernel, also cuda, npu:1 and the like")
      ->type_name("DEVICE");
  app.add_option("--timeout", flags.timeout,
                 "Seconds for one call of a foreign kernel (default 300)")
      ->check(real_range(0.001, 1e9));
}

void add_backend_flag(CLI::App& app, std::string& backend) {
  app.add_option(
      "--backend", backend,
      "npu (default), npu:CHIP, python:FILE.py, torch:DEVICE, plugin:LIB.so or files:DIR");
}

namespace {

// CLI::Range lets NaN through.
CLI::Validator positive() {
  const auto problem = [](const std::string& text) {
    const double value = std::strtod(text.c_str(), nullptr);
    return value > 0 && std::isfinite(value) ? "" : "'" + text + "' is not a positive number";
  };
  return {problem, ""};
}

void add_perf_flags(CLI::App& app, PerfFlags& flags) {
  app.add_flag("--perf", flags.enabled, "Also time each case that passes");
  app.add_option("--against", flags.against,
                 "Time another build in turn with this one, and exit 1 if this one is slower")
      ->type_name("BACKEND");
  app.add_option("--limits", flags.limits, "Margins for each operator, for --against")
      ->type_name("FILE");
  app.add_option("--perf-seconds", flags.seconds, "The cap on timing one case (default 1)")
      ->check(positive());
  app.add_flag("--cold-caches", flags.cold_caches, "Clear the caches before each timed call");
  app.add_option("--peak-gbps", flags.peak_gbps, "The device's memory bandwidth, in GB/s")
      ->check(positive());
  app.add_option("--peak-gflops", flags.peak_gflops, "The device's peak, in 10^9 operations/s")
      ->check(positive());
}

}  // namespace

void add_run_flags(CLI::App& app, RunFlags& flags) {
  add_case_flags(app, flags.cases);
  add_judge_flags(app, flags.judging);
  add_backend_flag(app, flags.backend);
  add_foreign_flags(app, flags.foreign);
  app.add_option("--repeats", flags.repeats, "Runs of each case, all judged")
      ->check(CLI::Range(1, 1'000'000));
  app.add_option("--trace", flags.trace, "Write the modelled timelines, for Perfetto")
      ->type_name("FILE");
  add_perf_flags(app, flags.perf);
  app.add_option("--shard", flags.shard, "Run one part: I/N, from 0, or auto under Slurm or MPI")
      ->type_name("I/N");
  app.add_flag("--resume", flags.resume, "Keep what an unfinished run of this command has done");
  app.add_option("--min-cases", flags.min_cases,
                 "Exit 2 if an operator and type has fewer cases with an element judged")
      ->check(CLI::Range(0, 1'000'000'000).description(""))
      ->type_name("N");
  app.add_flag("--list", flags.list, "Print the cases' names and run nothing");
  app.add_flag("-q,--quiet", flags.quiet, "Don't list the cases that pass");
}

namespace {

constexpr int kBadCall = 2;

void add_paths(CLI::App& app, CaseFlags& flags) {
  app.add_option("PATH", flags.paths, "Case files, or folders to search for them")->required();
}

void add_run(CLI::App& parent, RunFlags& flags, int& exit_code) {
  CLI::App& app =
      *parent.add_subcommand("run", "Run case files and judge the results (the default command)");
  app.footer(
      "The report goes to optest-report.pb unless --report says otherwise.\n\n"
      "Example:\n  run-op-test cases/smoke --backend npu:950 --filter 'matmul/*'");
  add_paths(app, flags.cases);
  add_run_flags(app, flags);
  app.callback([&] { exit_code = run_command(flags); });
}

void add_compare(CLI::App& parent, CompareFlags& flags, int& exit_code) {
  CLI::App& app = *parent.add_subcommand("compare", "Judge an output that was dumped to a file");
  app.footer(
      "A file is x.npy, x.bin:float16:128x64[:nz], or x.h5[:NAME], and .npz and .safetensors "
      "alike.\n\n"
      "Example:\n  run-op-test compare --op sum --attr axis=0 --input x.npy --output "
      "y.bin:float16:64");
  app.add_option("--op", flags.op, "The operator")->required();
  app.add_option("--input", flags.inputs, "Each operand in turn; `none` for an absent one")
      ->type_name("FILE");
  app.add_option("--output", flags.outputs, "What the kernel gave: each output in turn")
      ->type_name("FILE")
      ->required();
  app.add_option("--attr", flags.attributes, "An attribute")->type_name("NAME=VALUE");
  app.add_option("--dtype", flags.dtype,
                 "The type of the data inputs, where their files don't say");
  app.add_option("--save", flags.save, "Also write a case, with an HDF5 golden beside it")
      ->type_name("FILE.textproto");
  add_judge_flags(app, flags.judging);
  add_foreign_flags(app, flags.foreign);
  app.callback([&] { exit_code = compare_command(flags); });
}

void add_export(CLI::App& parent, ExportFlags& flags, int& exit_code) {
  CLI::App& app =
      *parent.add_subcommand("export", "Write inputs and goldens, for a device elsewhere");
  app.footer(
      "Example:\n  run-op-test export cases/smoke --to board --format bin\n"
      "  run-op-test cases/smoke --backend files:board    # once the outputs are back");
  add_paths(app, flags.cases);
  add_case_flags(app, flags.cases);
  app.add_option("--to", flags.to, "The folder to write")->type_name("DIR")->required();
  app.add_option("--format", flags.format, "npy (default), bin or h5");
  app.add_option("--contract", flags.contract, "Leave out what this contract does not support");
  add_foreign_flags(app, flags.foreign);
  app.callback([&] { exit_code = export_command(flags); });
}

void add_audit(CLI::App& parent, AuditFlags& flags, int& exit_code) {
  CLI::App& app =
      *parent.add_subcommand("audit", "Judge every PyTorch operator that a script calls");
  app.footer(
      "The report goes to optest-report.pb unless --report says otherwise.\n\n"
      "Example:\n  run-op-test audit train.py --save calls -- --steps 1");
  app.add_option("FILE", flags.file, "A Python script, or an msprobe dump.json");
  app.add_option("ARGUMENTS", flags.arguments, "The script's own, after --");
  app.add_option("--save", flags.save, "Keep the distinct calls there, as cases")->type_name("DIR");
  add_repeated(app, "--reference", flags.references, "The PyTorch for a custom operator")
      ->type_name("OP=FILE.py[:NAME]");
  app.add_option("--per-signature", flags.per_signature,
                 "Calls to judge of each signature at each place in the model (default 3)")
      ->check(CLI::Range(1, 1'000'000'000).description(""))
      ->type_name("N");
  app.add_option("--max-elements", flags.cases.max_elements, "Skip calls with a larger tensor")
      ->type_name("N");
  app.add_option("--stream", flags.stream)->group("");  // for optest.audit
  add_judge_flags(app, flags.judging);
  add_foreign_flags(app, flags.foreign);
  for (const char* name : {"--thresholds", "--baseline-backend", "--ops", "--timeout"}) {
    app.remove_option(app.get_option(name));
  }
  app.get_option("--device")->description("Where the calls of a dump without tensors are run");
  app.callback([&] { exit_code = audit_command(flags); });
}

void add_list(CLI::App& parent, ListFlags& flags, int& exit_code) {
  CLI::App& app = *parent.add_subcommand("list", "List the operators, their types and attributes");
  app.footer("Example:\n  run-op-test list softmax");
  app.add_option("OP", flags.ops, "Only these");
  add_foreign_flags(app, flags.foreign);
  app.add_flag("--markdown", flags.markdown, "As a table, with each operator's accuracy rule");
  app.callback([&] { exit_code = list_command(flags); });
}

// In the reverse order that the parser wants, and with `run` supplied where no command is named.
std::vector<std::string> arguments_for(const CLI::App& app, std::span<char*> given) {
  std::vector<std::string> arguments(given.rbegin(), given.rend());
  if (arguments.empty()) return arguments;
  const std::string& first = arguments.back();
  const bool named =
      !app.get_subcommands([&](const CLI::App* command) { return command->check_name(first); })
           .empty();
  if (!named && first != "-h" && first != "--help" && first != "--version") {
    if (arguments.size() == 1 || arguments[arguments.size() - 2].starts_with('-')) {
      refuse_misspelt_command(app, first);
    }
    arguments.emplace_back("run");
  }
  return arguments;
}

int dispatch(std::span<char*> given) {
  CLI::App app(
      "Tests operator kernels against double-precision references, with thresholds that it derives "
      "itself.",
      "run-op-test");
  app.footer(
      "Example:\n  run-op-test cases/smoke\n\n"
      "Exit codes: 0 passed, 1 a kernel is wrong or has regressed, 2 the call or its files are, or "
      "nothing was judged.");
  app.set_version_flag("--version", std::string("optest ") + version());
  app.require_subcommand(1);
  int exit_code = kBadCall;
  RunFlags run;
  CompareFlags compare;
  ExportFlags exported;
  AuditFlags audit;
  ListFlags list;
  add_run(app, run, exit_code);
  add_generating_commands(app, exit_code);
  add_audit(app, audit, exit_code);
  add_compare(app, compare, exit_code);
  add_export(app, exported, exit_code);
  add_report_commands(app, exit_code);
  add_list(app, list, exit_code);
  if (given.empty()) {
    std::cerr << "error: give a case file, a folder of them, or a command\n\n" << app.help();
    return kBadCall;
  }
  try {
    app.parse(arguments_for(app, given));
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ExtrasError&) {
    std::cerr << "error: " << printable(explain_extras(app)) << "\nSee --help.\n";
    return kBadCall;
  } catch (const CLI::ParseError& error) {
    std::cerr << "error: " << printable(error.what()) << "\nSee --help.\n";
    return kBadCall;
  }
  return exit_code;
}

// A reader that has had enough, as `head` does, is no error. A full disk is.
bool output_was_lost() {
  struct stat status{};
  const bool failed = std::fflush(stdout) != 0 || std::ferror(stdout) != 0;
  return failed && fstat(STDOUT_FILENO, &status) == 0 && !S_ISFIFO(status.st_mode) &&
         !S_ISSOCK(status.st_mode);
}

}  // namespace

int run_command_line(int argc, char** argv) {
  // A closed pipe or a file at its size limit is then an error like any other.
  std::signal(SIGPIPE, SIG_IGN);
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    const int exit_code = dispatch(std::span(argv + 1, argc - 1));
    if (exit_code == 0 && output_was_lost()) throw Error("can't write to standard output");
    return exit_code;
  } catch (const std::exception& error) {
    std::cerr << "error: " << printable(error.what()) << "\n";
    return kBadCall;
  }
}

}  // namespace optest::cli
