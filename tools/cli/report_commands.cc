#include "report_commands.h"

#include <algorithm>
#include <fstream>
#include <future>
#include <iostream>
#include <set>

#include "optest/base/parallel.h"
#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/batch/finish.h"
#include "optest/io/overwrite.h"
#include "optest/report/comparable.h"
#include "optest/report/coverage.h"
#include "optest/report/gate/baseline.h"
#include "optest/report/merge.h"
#include "optest/report/render/render.h"
#include "optest/report/report_file.h"
#include "optest/report/report_lock.h"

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
  require_fresh(path);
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
  const std::vector<std::string> too_thin = coverage_errors(report);
  for (const std::string& error : too_thin) console.error(fmt::format("{}: {}", path, error));
  if (!report.groups().empty()) throw Error("{}: is a baseline, and no run's report", path);
  const Totals totals = Totals::of(report);
  if (totals.passed + totals.failed == 0) console.error(path + ": nothing was judged");
  return totals.errors > 0 || !too_thin.empty() || totals.passed + totals.failed == 0;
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

struct Format {
  std::optional<std::string> path;
  void (*write)(const Rendering&, std::ostream&);
  const char* kind;
  // Whether a file that is already at the path may be replaced.
  bool (*is_that_kind)(std::string_view bytes);
};

template <std::string (*Render)(const Rendering&)>
void write_whole(const Rendering& rendering, std::ostream& out) {
  out << Render(rendering);
}

bool is_markup(std::string_view bytes) { return trim(bytes).starts_with('<'); }

std::vector<Format> formats_of(const ReportFlags& flags) {
  std::vector<Format> formats = {
      {flags.html, write_whole<render_html>, "a page", is_markup},
      {flags.markdown, write_whole<render_markdown>, "a report in Markdown",
       [](std::string_view bytes) { return bytes.starts_with("# Operator tests"); }},
      {flags.json, write_json, "a report in JSON",
       [](std::string_view bytes) {
         return bytes.find("\"complete\":") != std::string_view::npos;
       }},
      {flags.csv, write_whole<render_csv>, "a report's table",
       [](std::string_view bytes) { return bytes.starts_with("name,"); }},
      {flags.junit, write_whole<render_junit>, "XML", is_markup}};
  if (std::ranges::none_of(formats, [](const Format& format) { return format.path.has_value(); })) {
    formats[1].path = "-";
  }
  std::erase_if(formats, [](const Format& format) { return !format.path; });
  return formats;
}

void write_rendering(const Format& format, const Rendering& rendering) {
  if (format.path == "-") {
    format.write(rendering, std::cout);
    if (!std::cout.flush()) throw Error("can't write to standard output");
    return;
  }
  replace_file(format.path.value_or(""), [&](const Path& temporary) {
    std::ofstream file(temporary, std::ios::binary);
    format.write(rendering, file);
    file.close();
    if (!file) throw Error("{}", system_reason());
  });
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
  const std::vector<Format> formats = formats_of(flags);
  std::set<Path> taken = {std::filesystem::weakly_canonical(inputs.report)};
  if (inputs.baseline) taken.insert(std::filesystem::weakly_canonical(*inputs.baseline));
  for (const Format& format : formats) {
    const std::string path = format.path.value_or("");
    if (!taken.insert(std::filesystem::weakly_canonical(path)).second) {
      throw Error("{}: is named twice, and would be overwritten", path);
    }
    if (path != "-") require_absent_or(format.kind, path, format.is_that_kind);
  }

  const pb::Report report = read_report(inputs.report);
  const GateLimits limits = limits_for(inputs.limits, report);
  std::optional<GateResult> gate;
  if (inputs.baseline) {
    require_gateable(report, inputs.report);
    require_fresh(inputs.report);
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
  for (const Format& format : formats) write_rendering(format, {report, gate ? &*gate : nullptr});
  return 0;
}

int merge_command(const MergeFlags& flags) {
  const std::unique_ptr<ReportLock> lock = lock_report(flags.report);
  std::vector<ShardReport> shards(flags.shards.size());
  parallel_for(std::ssize(shards),
               [&](int64_t i) { shards[i] = {flags.shards[i], read_report(flags.shards[i])}; });
  pb::Report whole = merge_shards(std::move(shards));
  for (const std::string& shard : flags.shards) {
    if (!std::filesystem::exists(flags.report) ||
        !std::filesystem::equivalent(shard, flags.report)) {
      require_fresh(shard);
    }
  }
  const GateLimits limits = limits_for(flags.limits, whole);
  Console console(whole.cases_size(), Console::Listing::kAllButPasses);
  for (const std::string& error : whole.errors()) console.error(error);
  for (const pb::CaseResult& result : whole.cases()) console.finished(result);
  return finish(whole, flags.report, console, limits);
}

}  // namespace optest::cli
