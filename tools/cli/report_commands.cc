#include "report_commands.h"

#include <cstdio>
#include <future>
#include <set>

#include "optest/base/parallel.h"
#include "optest/base/quoting.h"
#include "optest/batch/finish.h"
#include "optest/report/comparable.h"
#include "optest/report/gate/baseline.h"
#include "optest/report/merge.h"
#include "optest/report/render/render.h"
#include "optest/report/report_file.h"

namespace optest::cli {
namespace {

GateLimits limits_for(const std::optional<std::string>& path, const pb::Report& report) {
  if (!path) return {};
  std::set<std::string> operators;
  for (const pb::CaseResult& result : report.cases()) operators.insert(result.op());
  return {*path, {operators.begin(), operators.end()}};
}

pb::Report read_gateable(const std::string& path) {
  pb::Report report = read_report(path);
  require_gateable(report, path);
  return report;
}

std::string why_no_baseline(const pb::Report& baseline, const pb::Report& report,
                            const GateFlags& flags) {
  const std::string why = why_not_comparable(baseline.run(), report.run());
  if (why.empty()) return "";
  return fmt::format("{} and {} can't be compared: {}", flags.baseline.value_or(""), flags.report,
                     why);
}

// A run that was not as its author meant it can neither pass a gate nor be a baseline.
bool report_faults(const pb::Report& report, const std::string& path, Console& console) {
  for (const std::string& error : report.errors()) {
    console.error(fmt::format("{}: {}", path, error));
  }
  for (const pb::CaseResult& result : report.cases()) {
    if (result.status() != pb::INVALID) continue;
    console.error(fmt::format("{}: {} is invalid: {}", path, result.name(), result.message()));
  }
  const Totals totals = Totals::of(report);
  if (totals.passed + totals.failed == 0) console.error(path + ": nothing was judged");
  return totals.errors > 0 || totals.passed + totals.failed == 0;
}

int update_baseline(const std::string& path, const GateFlags& flags, Console& console) {
  const pb::Report report = read_gateable(flags.report);
  const GateLimits limits = limits_for(flags.limits, report);
  if (report_faults(report, flags.report, console)) throw Error("{} was left as it is", path);
  check_report_path(path);
  if (report_exists(path)) {
    // This throws for a file that is no report, and so keeps a mistyped path from destroying it.
    const pb::Report baseline = read_report(path);
    if (const std::string why = why_no_baseline(baseline, report, flags); !why.empty()) {
      console.note(why);
    } else {
      console.print(gate_against_baseline(baseline, path, report, limits).text());
    }
  }
  write_baseline(path, report);
  console.print(
      printable(fmt::format("{} is now the baseline: {}", path, Totals::of(report).text())));
  return 0;
}

void write_rendering(const std::string& path, const std::string& text) {
  if (path != "-") {
    write_file(path, text);
  } else if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() ||
             std::fflush(stdout) != 0) {
    throw Error("can't write to standard output");
  }
}

}  // namespace

int gate_command(const GateFlags& flags) {
  Console console(0, Console::Listing::kAll);
  if (flags.update && flags.baseline) return update_baseline(*flags.baseline, flags, console);
  std::future<pb::Report> reading;
  if (flags.baseline) {
    if (!report_exists(*flags.baseline)) {
      throw Error("{}: No such file; --update makes {} the baseline", *flags.baseline,
                  flags.report);
    }
    reading = std::async(std::launch::async, read_gateable, *flags.baseline);
  }
  const pb::Report report = read_gateable(flags.report);
  const GateLimits limits = limits_for(flags.limits, report);
  GateResult result;
  if (flags.baseline) {
    const pb::Report baseline = reading.get();
    if (const std::string why = why_no_baseline(baseline, report, flags); !why.empty()) {
      throw Error("{}", why);
    }
    result = gate_against_baseline(baseline, *flags.baseline, report, limits);
  } else if (report.run().against().empty()) {
    throw Error("--baseline is required, as {} was not run with --against", flags.report);
  } else {
    result = gate_against_other_build(report, limits);
  }
  const bool faulty = report_faults(report, flags.report, console);
  const bool unpaired = complain_if_unpaired(report, console);
  console.print(result.text());
  // With no baseline to have known of it, every failure is new.
  const bool failed = !flags.baseline && Totals::of(report).failed > 0;
  if (failed) console.error(fmt::format("{}: {}", flags.report, Totals::of(report).text()));
  if (failed || result.count(GateChange::Kind::kRegression) > 0) return 1;
  return faulty || unpaired ? 2 : 0;
}

int report_command(const ReportFlags& flags) {
  const GateFlags& inputs = flags.inputs;
  using Output = std::pair<std::optional<std::string>, std::string (*)(const Rendering&)>;
  std::vector<Output> outputs = {{flags.html, render_html},
                                 {flags.markdown, render_markdown},
                                 {flags.json, render_json},
                                 {flags.csv, render_csv},
                                 {flags.junit, render_junit}};
  std::erase_if(outputs, [](const Output& output) { return !output.first; });
  if (outputs.empty()) outputs.emplace_back("-", render_markdown);
  std::set<Path> taken = {std::filesystem::weakly_canonical(inputs.report)};
  if (inputs.baseline) taken.insert(std::filesystem::weakly_canonical(*inputs.baseline));
  for (const auto& [path, render] : outputs) {
    if (!taken.insert(std::filesystem::weakly_canonical(path.value_or(""))).second) {
      throw Error("{}: is named twice, and would be overwritten", path.value_or(""));
    }
  }

  const pb::Report report = read_report(inputs.report);
  const GateLimits limits = limits_for(inputs.limits, report);
  std::optional<GateResult> gate;
  if (inputs.baseline) {
    require_gateable(report, inputs.report);
    const pb::Report baseline = read_gateable(*inputs.baseline);
    if (const std::string why = why_no_baseline(baseline, report, inputs); !why.empty()) {
      throw Error("{}", why);
    }
    gate = gate_against_baseline(baseline, *inputs.baseline, report, limits);
  } else if (!report.run().against().empty()) {
    gate = gate_against_other_build(report, limits);
  }
  if (!report.complete()) {
    Console(0, Console::Listing::kAll)
        .note(fmt::format("{} is incomplete: its run stopped after {} results", inputs.report,
                          report.cases_size()));
  }
  for (const auto& [path, render] : outputs) {
    write_rendering(path.value_or(""), render({report, gate ? &*gate : nullptr}));
  }
  return 0;
}

int merge_command(const MergeFlags& flags) {
  check_report_path(flags.report);
  std::vector<ShardReport> shards(flags.shards.size());
  parallel_for(std::ssize(shards),
               [&](int64_t i) { shards[i] = {flags.shards[i], read_report(flags.shards[i])}; });
  pb::Report whole = merge_shards(std::move(shards));
  const GateLimits limits = limits_for(flags.limits, whole);
  Console console(whole.cases_size(), Console::Listing::kAllButPasses);
  for (const std::string& error : whole.errors()) console.error(error);
  for (const pb::CaseResult& result : whole.cases()) console.finished(result);
  return finish(whole, flags.report, console, limits);
}

}  // namespace optest::cli
