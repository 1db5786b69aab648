#include "optest/batch/plan.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <link.h>

#include <set>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/report/comparable.h"
#include "optest/report/devices.h"
#include "optest/report/journal.h"
#include "optest/report/record.h"
#include "optest/report/report_file.h"

namespace optest {
namespace {

std::string digest(std::string_view bytes) { return fmt::format("{:016x}", stable_hash(bytes)); }

// By their contents, so that it holds wherever a node has its checkout.
std::string digest_of_files(const std::set<Path>& files) {
  std::set<uint64_t> hashes;
  for (const Path& file : files) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(file, ignored)) {
      hashes.insert(stable_hash(map_file(file)->text()));
    }
  }
  return digest(fmt::format("{}", fmt::join(hashes, " ")));
}

// The linker leaves a hash of the whole program among its notes.
std::string build_id() {
  std::string notes;
  const auto collect = [](dl_phdr_info* program, size_t, void* out) {
    for (const ElfW(Phdr) & segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
      if (segment.p_type != PT_NOTE) continue;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as integers.
      const auto* start = reinterpret_cast<const char*>(program->dlpi_addr + segment.p_vaddr);
      static_cast<std::string*>(out)->append(start, segment.p_memsz);
    }
    return 1;  // The program comes before its libraries.
  };
  dl_iterate_phdr(collect, &notes);
  return digest(notes);
}

std::string settings_of(const RunOptions& options) {
  std::vector<std::string> flags;
  if (options.max_elements != INT64_MAX) {
    flags.push_back(fmt::format("--max-elements {}", options.max_elements));
  }
  if (options.repeats) flags.push_back(fmt::format("--repeats {}", *options.repeats));
  if (options.baseline != nullptr) {
    flags.push_back("--baseline-backend " + options.baseline->name());
  }
  return printable(join(flags, " "));
}

std::string shard_text(const pb::Run& run) {
  return run.has_shard() ? fmt::format("shard {}/{}", run.shard().index(), run.shard().count())
                         : "a whole run";
}

}  // namespace

pb::Report plan_report(const Suite& suite, const Backend& backend, const RunOptions& options,
                       const std::vector<std::string>& kernel_files) {
  pb::Report report;
  report.set_format_version(kReportFormatVersion);
  for (const std::string& error : suite.errors) report.add_errors(printable(error));
  pb::Run& run = *report.mutable_run();
  record_run(backend.name(), options.contract, options.seed, run);
  record_device(backend.device_facts(), run);
  if (const npu::Chip* chip = backend.modelled_chip()) run.set_chip_digest(digest_of(*chip));
  if (options.method && options.method != Method::kDynamic) {
    run.set_thresholds(std::string(kMethodNames[*options.method]));
  }

  std::string names;
  std::set<Path> files(kernel_files.begin(), kernel_files.end());
  files.insert(backend.kernel_file());
  for (const Case& test : suite.cases) {
    names += test.name + '\n';
    files.insert(test.file);
  }
  pb::Plan& plan = *run.mutable_plan();
  plan.set_cases(suite.cases.size());
  plan.set_cases_digest(digest(names));
  plan.set_settings(settings_of(options));
  plan.set_sources_digest(digest_of_files(files));
  plan.set_build_id(build_id());
  return report;
}

void take_shard(ShardPlace place, const RunOptions& options, Suite& suite, pb::Report& report) {
  std::vector<int64_t> costs;
  costs.reserve(suite.cases.size());
  for (const Case& test : suite.cases) costs.push_back(estimated_cost(test, options.max_elements));
  pb::Shard& shard = *report.mutable_run()->mutable_shard();
  shard.set_index(place.index);
  shard.set_count(place.count);
  std::vector<Case> ours;
  for (const uint32_t position : positions_of_shard(costs, place)) {
    shard.add_positions(position);
    ours.push_back(std::move(suite.cases[position]));
  }
  suite.cases = std::move(ours);
}

std::string resume_from(const Path& path, const Suite& suite, pb::Report& report) {
  if (!report_exists(path)) return fmt::format("there is no {} to resume", path.string());
  // The journal has the results as they were before a command added its conclusions.
  pb::Report earlier = read_report(path);
  if (!earlier.complete() && std::filesystem::exists(journal_path(path))) {
    pb::Report journalled = read_journal(path);
    if (journalled.cases_size() >= earlier.cases_size()) earlier = std::move(journalled);
  }
  const pb::Run& was = earlier.run();
  pb::Run& run = *report.mutable_run();
  std::string why = why_not_one_run(was, run);
  if (why.empty() && shard_text(was) != shard_text(run)) {
    why = fmt::format("one is {} and the other {}", shard_text(was), shard_text(run));
  }
  if (why.empty() && was.backend() != run.backend()) {
    why = fmt::format("the backend is {} in one and {} in the other", was.backend(), run.backend());
  }
  // Its results may be out of date in ways that no digest shows, such as an imported module.
  if (why.empty() && earlier.complete()) {
    return fmt::format("the run of {} had finished, so every case runs again", path.string());
  }
  if (why.empty() && was.plan().worker_settings() != run.plan().worker_settings()) {
    why = fmt::format("one has `{}` and the other `{}`", was.plan().worker_settings(),
                      run.plan().worker_settings());
  }
  if (why.empty() && are_unlike(was.device(), run.device())) {
    why =
        fmt::format("one ran on {} and the other on {}", was.device().name(), run.device().name());
  }
  if (!why.empty()) {
    throw Error("--resume: {} is from another run than this: {}; without --resume it is replaced",
                path.string(), why);
  }
  if (was.plan().sources_digest() != run.plan().sources_digest() ||
      was.plan().build_id() != run.plan().build_id()) {
    return fmt::format(
        "the kernels, the case files or this program changed after {} was begun, so "
        "every case runs again",
        path.string());
  }
  // Results are recorded in the order of the cases.
  for (pb::CaseResult& result : *earlier.mutable_cases()) {
    const size_t next = report.cases_size();
    if (next == suite.cases.size() || result.name() != suite.cases[next].name) break;
    report.add_cases()->Swap(&result);
  }
  run.set_started_unix_seconds(was.started_unix_seconds());
  run.set_wall_seconds(was.wall_seconds());
  if (was.has_peaks()) *run.mutable_peaks() = was.peaks();
  return fmt::format("{} of {} cases are taken from {}", report.cases_size(), suite.cases.size(),
                     path.string());
}

}  // namespace optest
