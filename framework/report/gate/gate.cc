#include "optest/report/gate/gate.h"

#include <algorithm>
#include <iterator>
#include <map>
#include <unordered_map>
#include <unordered_set>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/report/devices.h"
#include "optest/report/gate/case_groups.h"
#include "optest/report/gate/time_change.h"
#include "optest/report/report_file.h"
#include "optest/report/result_text.h"

namespace optest {
namespace {

using Kind = GateChange::Kind;
using Subject = GateChange::Subject;
using MaybeChange = std::optional<GateChange>;

std::string with_reason(const pb::CaseResult& result) {
  const std::string& message = result.message();
  std::string text = status_word(result.status());
  if (result.status() != pb::PASSED && !message.empty()) {
    text += ": " + first_line(message);
  }
  if (const std::string label = failure_label(result.severity(), result.output());
      !label.empty() && result.status() == pb::FAILED) {
    text += "; " + label;
  }
  if (!result.diagnosis().empty()) text += "; cause: " + result.diagnosis(0).summary();
  return text;
}

MaybeChange status_change(const pb::CaseResult* before, const pb::CaseResult& now) {
  const pb::Status status = now.status();
  if (before == nullptr) {
    return GateChange{status == pb::FAILED ? Kind::kRegression : Kind::kNewCase, Subject::kStatus,
                      "new, and " + with_reason(now)};
  }
  // An invalid case is a fault of the call, which the gate reports as such.
  if (before->status() == status || status == pb::INVALID) return std::nullopt;
  return GateChange{status == pb::PASSED ? Kind::kImprovement : Kind::kRegression, Subject::kStatus,
                    status_word(before->status()) + " -> " + with_reason(now)};
}

// A baseline from before severities were recorded has none, and then nothing is said.
MaybeChange severity_change(pb::Severity before, pb::Severity now) {
  if (before == now || before == pb::SEVERITY_UNSPECIFIED || now == pb::SEVERITY_UNSPECIFIED) {
    return std::nullopt;
  }
  return GateChange{now > before ? Kind::kRegression : Kind::kImprovement, Subject::kSeverity,
                    fmt::format("{} -> {}", severity_word(before), severity_word(now))};
}

// The share of the limit means the same for every operator, so it decides. The errors in ULP must
// have grown too, or a tighter limit would look like a worse kernel. Each least step is far above
// what the last bits of a reference can move.
bool is_clearly_worse(const pb::Metrics& before, const pb::Metrics& now, double factor) {
  const double gain = now.limit_used() - before.limit_used();
  const bool by_an_ulp = gain > 0.05 && now.max_ulp() - before.max_ulp() > 0.9;
  // A result near zero can fix the greatest error in ULP whatever the others do, so the mean
  // counts.
  const bool by_share = gain > 0.25 && now.mean_ulp() > 1.05 * before.mean_ulp();
  return now.limit_used() > factor * before.limit_used() && (by_an_ulp || by_share);
}

MaybeChange accuracy_change(const pb::Metrics& before, const pb::Metrics& now, double factor) {
  const bool worse = is_clearly_worse(before, now, factor);
  if (!worse && !is_clearly_worse(now, before, factor)) return std::nullopt;
  return GateChange{
      worse ? Kind::kRegression : Kind::kImprovement, Subject::kAccuracy,
      fmt::format("max {:.3g} -> {:.3g} ULP, mean {:.3g} -> {:.3g} ULP, {:.0f}% -> {:.0f}% of the "
                  "limit; margin {:g} times",
                  before.max_ulp(), now.max_ulp(), before.mean_ulp(), now.mean_ulp(),
                  100 * before.limit_used(), 100 * now.limit_used(), factor)};
}

// Of one output of a case whose status has not changed. `now` is null if it is no longer judged.
MaybeChange output_change(const pb::OutputResult& before, const pb::OutputResult* now,
                          double factor) {
  const auto state_of = [](const pb::OutputResult& output) {
    return output.passed() ? "passed" : "failed";
  };
  MaybeChange change;
  if (now == nullptr) {
    change = GateChange{Kind::kRegression, Subject::kStatus,
                        fmt::format("{} -> not judged", state_of(before))};
  } else if (before.passed() != now->passed()) {
    change = GateChange{now->passed() ? Kind::kImprovement : Kind::kRegression, Subject::kStatus,
                        fmt::format("{} -> {}", state_of(before), state_of(*now))};
  } else if (now->passed()) {
    change = accuracy_change(before.accuracy().metrics(), now->accuracy().metrics(), factor);
  } else {
    change = severity_change(before.severity(), now->severity());
  }
  if (change) change->numbers = fmt::format("output `{}`: {}", before.name(), change->numbers);
  return change;
}

MaybeChange cycles_change(const pb::CaseResult& before, const pb::CaseResult& now, double margin) {
  if (!before.has_modelled() || !now.has_modelled()) return std::nullopt;
  const auto was = static_cast<double>(before.modelled().cycles());
  const double more = static_cast<double>(now.modelled().cycles()) - was;
  if (!(100 * std::abs(more) > margin * was)) return std::nullopt;
  return GateChange{more > 0 ? Kind::kRegression : Kind::kImprovement, Subject::kCycles,
                    fmt::format("{} -> {}, {:+.1f}%; margin {:g}%", before.modelled().cycles(),
                                now.modelled().cycles(), 100 * more / was, margin)};
}

class Gate {
 public:
  // Without a baseline, only the pairs are compared.
  Gate(const pb::Report* baseline, const pb::Report& report, const GateLimits& limits)
      : baseline_(baseline),
        report_(report),
        limits_(limits),
        timed_(std::ranges::count_if(report.cases(), &pb::CaseResult::has_timing)) {}

  GateResult run(std::string baseline_name) {
    result_.baseline = std::move(baseline_name);
    if (baseline_ != nullptr) {
      compare_with_baseline();
    } else {
      for (const pb::CaseResult& now : report_.cases()) {
        result_.compared += now.has_against() ? 1 : 0;
        add(now, time_change(nullptr, now, limits_.of(now.op())));
      }
    }
    for (auto& [order, alike] : changes_) {
      std::ranges::move(alike, std::back_inserter(result_.changes));
    }
    return std::move(result_);
  }

 private:
  void compare_with_baseline() {
    std::unordered_map<std::string_view, const pb::CaseResult*> unmatched(baseline_->cases_size());
    for (const pb::CaseResult& before : baseline_->cases()) unmatched[before.name()] = &before;
    std::unordered_map<std::string, CaseList> grouped;
    for (const pb::CaseGroup& group : baseline_->groups()) grouped[group.name()];
    for (const pb::CaseResult& now : report_.cases()) {
      if (const auto entry = unmatched.extract(now.name())) {
        compare(entry.mapped(), now);
      } else if (const auto group = grouped.find(group_name(now)); group != grouped.end()) {
        group->second.push_back(&now);
      } else {
        compare(nullptr, now);
      }
    }
    for (const pb::CaseGroup& group : baseline_->groups()) {
      compare_group(group, grouped[group.name()]);
    }
    for (const pb::CaseResult& before : baseline_->cases()) {
      if (!unmatched.contains(before.name())) continue;
      add(before, GateChange{Kind::kRegression, Subject::kStatus,
                             status_word(before.status()) + " -> gone"});
    }
    result_.compared = report_.cases_size() + unmatched.size();
  }

  void compare_group(const pb::CaseGroup& before, const CaseList& cases) {
    const GroupComparison group(before, cases);
    for (const pb::CaseResult* now : cases) {
      const Margins margins = limits_.of(now->op());
      if (const std::optional<pb::CaseResult> earlier = group.earlier_result(*now)) {
        add(*now, status_change(&*earlier, *now));
        if (earlier->status() == now->status()) {
          add(*now, severity_change(earlier->severity(), now->severity()));
        }
      } else if (now->status() == pb::FAILED) {
        add(*now, status_change(nullptr, *now));
      }
      if (now->status() == pb::PASSED) add(*now, time_change(nullptr, *now, margins));
    }
    pb::CaseResult whole;
    whole.set_name(before.name());
    add(whole, group.count_change());
    MaybeChange accuracy;
    for (const auto& [quantile, was, now] : group.accuracy()) {
      MaybeChange change = accuracy_change(was, now, limits_.of(cases[0]->op()).accuracy_factor);
      if (!change || (accuracy && accuracy->kind <= change->kind)) continue;
      change->numbers = fmt::format("{}: {}", quantile, change->numbers);
      accuracy = std::move(change);
    }
    add(whole, accuracy);
  }

  void compare(const pb::CaseResult* before, const pb::CaseResult& now) {
    add(now, status_change(before, now));
    const Margins margins = limits_.of(now.op());
    if (before != nullptr && before->status() == now.status()) {
      compare_results(*before, now, margins);
    }
    if (now.status() == pb::PASSED) add(now, time_change(before, now, margins));
  }

  // The two have one status.
  void compare_results(const pb::CaseResult& before, const pb::CaseResult& now,
                       const Margins& margins) {
    const bool passed = now.status() == pb::PASSED;
    if (passed) add(now, cycles_change(before, now, margins.cycles_percent));
    bool said_severity = false;
    for (const pb::OutputResult& old : before.outputs()) {
      const auto found = std::ranges::find(now.outputs(), old.name(), &pb::OutputResult::name);
      const MaybeChange change = output_change(
          old, found == now.outputs().end() ? nullptr : &*found, margins.accuracy_factor);
      said_severity |= change && change->subject == Subject::kSeverity;
      add(now, change);
    }
    if (!said_severity) add(now, severity_change(before.severity(), now.severity()));
    if (passed && before.outputs().empty()) {
      add(now, accuracy_change(before.accuracy().metrics(), now.accuracy().metrics(),
                               margins.accuracy_factor));
    }
  }

  MaybeChange time_change(const pb::CaseResult* before, const pb::CaseResult& now,
                          const Margins& margins) const {
    if (now.has_against()) {
      return paired_time_change(now.against(), now.timing(), margins.time_percent, timed_);
    }
    if (before == nullptr || !before->has_timing()) return std::nullopt;
    const std::string was = seconds_text(before->timing().median_seconds());
    if (!now.has_timing()) {
      return GateChange{Kind::kInconclusive, Subject::kTime,
                        was + " -> not timed; run with --perf"};
    }
    const pb::Run& old_run = baseline_->run();
    const pb::Run& new_run = report_.run();
    const auto unlike = [&](const std::string& old_place, const std::string& new_place) {
      return GateChange{
          Kind::kInconclusive, Subject::kTime,
          fmt::format("{} on {} -> {} on {}; --against needs no like machines", was, old_place,
                      seconds_text(now.timing().median_seconds()), new_place)};
    };
    if (are_unlike(old_run.device(), new_run.device())) {
      return unlike(old_run.device().name(), new_run.device().name());
    }
    // A device's own timer does not depend on the host's processor.
    if (now.timing().clock() != "device" &&
        old_run.machine().processor() != new_run.machine().processor()) {
      return unlike(old_run.machine().processor(), new_run.machine().processor());
    }
    MaybeChange change =
        separate_time_change(before->timing(), now.timing(), margins.time_percent, timed_);
    const std::string software = software_change(old_run.device(), new_run.device());
    if (change && !software.empty()) change->numbers += "; " + software;
    return change;
  }

  void add(const pb::CaseResult& subject, MaybeChange change) {
    if (!change) return;
    change->case_name = subject.name();
    changes_[{change->kind, change->subject}].push_back(std::move(*change));
  }

  const pb::Report* baseline_;
  const pb::Report& report_;
  const GateLimits& limits_;
  size_t timed_;
  std::map<std::pair<Kind, Subject>, std::vector<GateChange>> changes_;
  GateResult result_;
};

}  // namespace

size_t GateResult::count(Kind kind) const {
  return std::ranges::count(changes, kind, &GateChange::kind);
}

std::string GateResult::summary() const {
  const auto counted = [](size_t number, const char* noun) {
    return fmt::format("{} {}{}", number, noun, number == 1 ? "" : "s");
  };
  return fmt::format("{}, {} inconclusive, {}, {} new, in {} against {}",
                     counted(count(Kind::kRegression), "regression"), count(Kind::kInconclusive),
                     counted(count(Kind::kImprovement), "improvement"), count(Kind::kNewCase),
                     counted(compared, "case"), baseline);
}

std::string GateResult::text() const {
  std::string lines;
  std::optional<Kind> heading;
  for (const auto& [kind, subject, numbers, case_name] : changes) {
    if (std::exchange(heading, kind) != kind) {
      lines += fmt::format("{} ({})\n", kGateHeadings[kind], count(kind));
    }
    lines += fmt::format("  {}\n    {}: {}\n", case_name, kGateSubjects[subject], numbers);
  }
  return printable(lines + summary());
}

void require_gateable(const pb::Report& report, const Path& origin) {
  require_complete(report, origin);
  if (const pb::Shard& shard = report.run().shard(); shard.count() > 1) {
    throw Error("{}: is only shard {}/{}; merge the shards first", origin.string(), shard.index(),
                shard.count());
  }
  std::unordered_set<std::string_view> names(report.cases_size());
  for (const pb::CaseResult& result : report.cases()) {
    if (!names.insert(result.name()).second) {
      throw Error("{}: is damaged: it holds {} twice", origin.string(), result.name());
    }
  }
}

GateResult gate_against_baseline(const pb::Report& baseline, const Path& origin,
                                 const pb::Report& report, const GateLimits& limits) {
  return Gate(&baseline, report, limits).run(origin.string());
}

GateResult gate_against_other_build(const pb::Report& report, const GateLimits& limits) {
  return Gate(nullptr, report, limits).run(report.run().against());
}

}  // namespace optest
