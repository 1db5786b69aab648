#include "optest/check/triage/triage.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include "optest/check/triage/case_writer.h"
#include "optest/check/triage/grouping.h"
#include "optest/check/triage/shrink.h"
#include "optest/suite/loader.h"

namespace optest {
namespace {

using CasesByName = std::map<std::string_view, const Case*>;

// A kernel that gives the specified stream in some cases has no generator of its own: where it
// gives other numbers, it has a bug.
void reject_other_streams(std::span<Result> results) {
  const auto follows_stream = [](const Result& result) {
    return result.status == Result::Status::kPassed && result.verdict &&
           result.verdict->counts.judged >= 16;
  };
  if (std::ranges::none_of(results, follows_stream)) return;
  for (Result& result : results) {
    const auto is_other_stream = [](const Finding& one) {
      return one.symptom == Symptom::kOtherStream;
    };
    if (std::erase_if(result.findings, is_other_stream) > 0) result.severity = Severity::kWrong;
  }
}

// The lesser failures of a wrong kernel may be the same bug, which no contract should admit.
void drop_lesser_explanations(std::span<Result> results) {
  std::set<std::string> wrong_types;
  for (const Result& result : results) {
    if (result.failed() && result.severity == Severity::kWrong) wrong_types.insert(result.dtype);
  }
  for (Result& result : results) {
    if (!wrong_types.contains(result.dtype)) continue;
    // That a looser precision admits its near misses is chance, and no cause of them.
    std::erase_if(result.findings, [](const Finding& finding) {
      return finding.symptom == Symptom::kPrecision && !finding.remedy.empty();
    });
    for (Finding& finding : result.findings) finding.remedy.clear();
  }
}

// Keeps a bug to one severity after some of its cases were given another.
void split_by_severity(Bug bug, std::vector<Bug>& bugs) {
  const Severity severity = bug.example().severity;
  const auto others = std::ranges::stable_partition(
      bug.results, [&](const Result* one) { return one->severity == severity; });
  if (!others.empty()) bugs.push_back({{others.begin(), others.end()}});
  bug.results.erase(others.begin(), others.end());
  bugs.push_back(std::move(bug));
}

class OperatorTriage {
 public:
  OperatorTriage(Rerunner& rerunner, const TriageOptions& options, const CasesByName& cases)
      : rerunner_(rerunner), options_(options), cases_(cases) {}

  void run(std::span<Result> results, std::vector<Bug>& bugs) {
    // Experiments get up to this share of the budget, and shrinking gets the rest.
    constexpr double kShareOfExperiments = 0.6;
    const auto start = std::chrono::steady_clock::now();
    const auto used = [&] {
      return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    };
    std::vector<Group> groups;
    const Classes classes = classify(results);
    for (auto entry = classes.begin(); entry != classes.end(); ++entry) {
      // The most severe get the most time, but leave some.
      const double share = std::next(entry) == classes.end() ? 1 : 0.7;
      rerunner_.allow(share * (kShareOfExperiments * options_.seconds - used()));
      std::ranges::move(group_by_cause(rerunner_, entry->second, ran_), std::back_inserter(groups));
    }
    const double left =
        std::max(options_.seconds - used(), (1 - kShareOfExperiments) * options_.seconds);
    for (Group& group : groups) {
      rerunner_.allow(left / static_cast<double>(groups.size()));
      save(group);
    }
    reject_other_streams(results);
    drop_lesser_explanations(results);
    std::ranges::stable_sort(groups, std::greater<>(), [](const Group& group) {
      return std::tuple(!group.bug.example().findings.empty(), group.bug.results.size());
    });
    for (Group& group : groups) split_by_severity(std::move(group.bug), bugs);
  }

 private:
  // Failures by their severity, the highest first, and their output. No bug spans two of these.
  using Classes =
      std::map<std::pair<Severity, std::string>, std::vector<FailedCase>, std::greater<>>;

  Classes classify(std::span<Result> results) {
    Classes classes;
    std::map<std::string, const Case*> plainest;
    for (Result& result : results) {
      const Case* test = cases_.at(result.name);
      ran_.push_back(test);
      // Each type's cases begin with its plainest.
      const Case* plain = plainest.try_emplace(result.dtype, test).first->second;
      if (result.failed()) {
        classes[{result.severity, result.output}].push_back({test, &result, plain});
      }
    }
    return classes;
  }

  void save(Group& group) {
    Bug& bug = group.bug;
    std::vector<Case> cases = {*cases_.at(bug.example().name)};
    bool cut_short = false;
    if (group.found) {
      const Investigation& found = *group.found;
      rerunner_.follow(*group.first.result);
      rerunner_.poison = group.poison;
      cases = found.before;
      const bool shrinks = found.repeatable && found.before.empty();
      cases.push_back(shrinks ? shrink(rerunner_, found) : found.subject);
      cut_short = !rerunner_.has_time();
      if (!found.repeatable) bug.replay_flags = " --repeats 200";
    }
    for (size_t i = 0; i < cases.size(); ++i) {
      cases[i].label = i + 1 < cases.size() ? fmt::format("before_{}", i + 1) : "";
    }
    Case& last = cases.back();
    name_case(last);
    const std::string identity = fmt::format("{}/{}", bug.example().name, rerunner_.seed());
    const Path path =
        options_.folder / fmt::format("{}-{}-{:06x}.textproto", last.op->name, bug.example().dtype,
                                      stable_hash(identity) >> 40);
    try {
      write_cases(path, cases);
      if (group.found && group.found->repeatable && cases.size() == 1) {
        bug.smallest = replayed(path) + (cut_short ? " (the budget ran out while shrinking)" : "");
      }
      bug.saved = path;
    } catch (const Error& error) {
      bug.unsaved = error.what();
    }
  }

  // Runs the saved file, to be sure that it shows the failure, and says what went wrong there.
  std::string replayed(const Path& path) {
    const Suite suite = load_suite({path});
    if (suite.cases.size() != 1) {
      throw Error("{} does not read back: {}", path.string(), join(suite.errors, "; "));
    }
    rerunner_.allow(1e6);
    const Rerunner::Run run = rerunner_.run(suite.cases.front(), {.repeats = 2});
    if (run.status != Rerunner::Status::kFails) {
      throw Error("the failure does not show in {}", path.string());
    }
    const std::optional<Verdict>& verdict = run.result.verdict;
    if (!verdict || !verdict->worst || verdict->passed()) return run.result.name;
    return fmt::format("{}: got {}, expected {}", run.result.name, verdict->worst->got_text,
                       verdict->worst->expected_text);
  }

  Rerunner& rerunner_;
  const TriageOptions& options_;
  const CasesByName& cases_;
  std::vector<const Case*> ran_;
};

}  // namespace

std::vector<Bug> triage(const Suite& suite, std::vector<Result>& results, Backend& backend,
                        const RunOptions& options, const TriageOptions& triage_options) {
  CasesByName cases;
  for (const Case& test : suite.cases) cases[test.name] = &test;
  Rerunner rerunner(backend, options);
  std::vector<Bug> bugs;
  for (auto first = results.begin(); first != results.end();) {
    const auto last =
        std::find_if(first, results.end(), [&](const Result& one) { return one.op != first->op; });
    OperatorTriage(rerunner, triage_options, cases).run({first, last}, bugs);
    first = last;
  }
  std::ranges::stable_sort(bugs, std::greater<>(),
                           [](const Bug& bug) { return bug.example().severity; });
  return bugs;
}

}  // namespace optest
