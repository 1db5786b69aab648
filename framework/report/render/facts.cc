#include "optest/report/render/facts.h"

#include <fmt/format.h>

#include <array>
#include <ctime>

#include "optest/base/text.h"
#include "optest/report/result_text.h"

namespace optest {
namespace {

std::string date_text(std::time_t unix_seconds) {
  std::tm parts{};
  std::array<char, 64> text{};
  if (unix_seconds == 0 || gmtime_r(&unix_seconds, &parts) == nullptr) return "";
  return {text.data(), std::strftime(text.data(), text.size(), "%Y-%m-%d %H:%M UTC", &parts)};
}

std::string peaks_text(const pb::Peaks& peaks) {
  std::vector<std::string> known;
  if (peaks.bytes_per_second() > 0) known.push_back(rate_text(peaks.bytes_per_second(), "B/s"));
  if (peaks.operations_per_second() > 0) {
    known.push_back(rate_text(peaks.operations_per_second(), "op/s"));
  }
  return known.empty() ? "" : fmt::format("{}, {}", join(known, " and "), peaks.source());
}

}  // namespace

std::vector<std::pair<std::string, std::string>> run_facts(const pb::Run& run) {
  const bool modelled = run.backend().starts_with("npu:");
  std::vector<std::pair<std::string, std::string>> facts = {
      {"Backend", run.backend() + (modelled ? " (a software model)" : "")},
      {"Against", run.against()},
      {"Contract", run.contract()},
      {"Thresholds", run.thresholds()},
      {"Seed", std::to_string(run.seed())},
      {"Device", run.device().name()},
      {"Libraries", join({run.device().libraries().begin(), run.device().libraries().end()}, ", ")},
      {"Settings", join({run.device().settings().begin(), run.device().settings().end()}, ", ")},
      {"Host", run.machine().processor()},
      {"Peaks", peaks_text(run.peaks())},
      {"Started", date_text(run.started_unix_seconds())},
      {"Took", run.wall_seconds() > 0 ? seconds_text(run.wall_seconds()) : ""},
      {"optest", run.version()},
  };
  std::erase_if(facts, [](const auto& fact) { return fact.second.empty(); });
  return facts;
}

std::string caveat_of(const pb::Report& report) {
  const pb::Run& run = report.run();
  std::vector<std::string> sentences;
  if (!report.complete()) {
    const size_t planned = run.has_shard() ? run.shard().positions_size() : run.plan().cases();
    sentences.push_back(fmt::format("This report is incomplete: the run stopped after {}{} cases.",
                                    report.cases_size(),
                                    planned > 0 ? fmt::format(" of {}", planned) : ""));
  }
  if (run.shard().count() > 1) {
    sentences.push_back(fmt::format("This is only shard {}/{} of a run.", run.shard().index(),
                                    run.shard().count()));
  }
  return join(sentences, " ");
}

std::string operator_of(const pb::CaseResult& result) {
  return result.op().empty() ? result.name().substr(0, result.name().find('/')) : result.op();
}

std::optional<Speed> speed_of(const pb::CaseResult& result) {
  if (result.has_timing()) {
    const pb::Timing& timing = result.timing();
    return Speed{false,
                 timing.median_seconds(),
                 timing.bytes_per_second(),
                 timing.operations_per_second(),
                 timing.io_efficiency(),
                 timing.compute_efficiency(),
                 timing.bottleneck()};
  }
  const pb::Modelled& modelled = result.modelled();
  if (modelled.cycles() <= 0) return std::nullopt;
  const double seconds = modelled.microseconds() * 1e-6;
  const auto rate = [&](double amount) { return seconds > 0 ? amount / seconds : 0; };
  return Speed{true,
               seconds,
               rate(result.work().bytes()),
               rate(result.work().operations()),
               modelled.io_efficiency(),
               modelled.compute_efficiency(),
               modelled.bottleneck()};
}

}  // namespace optest
