#include <memory>

#include "parser.h"
#include "report_commands.h"

namespace optest::cli {
namespace {

void add_limits_flag(CLI::App& app, std::optional<std::string>& limits) {
  app.add_option("--limits", limits, "Margins for each operator")->type_name("FILE");
}

CLI::Option* add_gate_inputs(CLI::App& app, GateFlags& flags) {
  app.add_option("REPORT", flags.report, "A report: .pb or .textproto")->required();
  add_limits_flag(app, flags.limits);
  return app.add_option("--baseline", flags.baseline, "The report to compare it with")
      ->type_name("REPORT");
}

void add_gate(CLI::App& parent, int& exit_code) {
  const auto flags = std::make_shared<GateFlags>();
  CLI::App& app = *parent.add_subcommand("gate", "Exit 1 if a report is worse than its baseline");
  app.footer(
      "A report that was run with --against needs no baseline for its times.\n\n"
      "Example:\n  run-op-test gate --baseline baseline.textproto optest-report.pb");
  CLI::Option* baseline = add_gate_inputs(app, *flags);
  app.add_flag("--update", flags->update, "Show what changed, and make REPORT the baseline")
      ->needs(baseline);
  app.callback([flags, &exit_code] { exit_code = gate_command(*flags); });
}

void add_report(CLI::App& parent, int& exit_code) {
  const auto flags = std::make_shared<ReportFlags>();
  CLI::App& app = *parent.add_subcommand("report", "Write a report as a page, tables or data");
  app.footer(
      "A FILE of - is standard output, where Markdown goes if no format is named.\n\n"
      "Example:\n  run-op-test report optest-report.pb --html report.html --junit junit.xml");
  add_gate_inputs(app, flags->inputs);
  app.add_option("--html", flags->html, "One page that works offline")->type_name("FILE");
  app.add_option("--markdown", flags->markdown, "Tables for a pull request")->type_name("FILE");
  app.add_option("--json", flags->json, "The whole report")->type_name("FILE");
  app.add_option("--csv", flags->csv, "A row for each case")->type_name("FILE");
  app.add_option("--junit", flags->junit, "XML for a CI server")->type_name("FILE");
  app.callback([flags, &exit_code] { exit_code = report_command(*flags); });
}

void add_merge(CLI::App& parent, int& exit_code) {
  const auto flags = std::make_shared<MergeFlags>();
  CLI::App& app = *parent.add_subcommand("merge", "Join the reports of a run's shards into one");
  app.footer("Example:\n  run-op-test merge run.shard-*.pb --report run.pb");
  app.add_option("REPORT", flags->shards, "The report of each shard")->required();
  app.add_option("--report", flags->report, "The report to write")->type_name("FILE")->required();
  add_limits_flag(app, flags->limits);
  app.callback([flags, &exit_code] { exit_code = merge_command(*flags); });
}

}  // namespace

void add_report_commands(CLI::App& parent, int& exit_code) {
  add_gate(parent, exit_code);
  add_report(parent, exit_code);
  add_merge(parent, exit_code);
}

}  // namespace optest::cli
