#include "optest/check/triage/triage.h"

#include <algorithm>
#include <map>
#include <set>
#include <span>
#include <tuple>

#include "optest/base/interrupt.h"
#include "optest/check/triage/case_writer.h"
#include "optest/check/triage/investigation.h"
#include "optest/check/triage/shrink.h"
#include "optest/runner/findings.h"
#include "optest/suite/loader.h"

namespace optest {
namespace {

// What the runner or the backend saw itself, which needs no experiment.
Findings stated_findings(const pb::CaseResult& result) {
  const std::string said = first_line(result.message());
  if (result.failure() == pb::STRAY_WRITE) {
    return {{Symptom::kStrayWrite, "it writes out of bounds", said}};
  }
  if (result.failure() == pb::CHANGED_INPUT) {
    return {{Symptom::kInputChanged, "it changes an input", said}};
  }
  if (result.failure() != pb::WRONG_OUTPUT) {
    return {{Symptom::kCrash, "the call gives no usable output", said}};
  }
  for (const pb::Threshold& check : result.accuracy().thresholds()) {
    if (check.passed()) continue;
    if (check.metric() == "bias") {
      return {{Symptom::kRounding,
               check.value() < 0 ? "rounded toward zero" : "rounded away from zero",
               check.source()}};
    }
    if (check.metric() == "range" || check.metric() == "independent_seeds") {
      return {
          {Symptom::kStatistics, "the numbers fail the test of " + check.metric(), check.source()}};
    }
  }
  return {};
}

// Running it again would take the whole of another time-out.
bool has_hung(const pb::CaseResult& result) { return result.failure() == pb::HUNG; }

// Symptoms that one bug shows by turns count as one.
std::optional<Symptom> key_of(const Findings& findings) {
  using enum Symptom;
  if (findings.empty()) return {};
  const Symptom first = findings.front().symptom;
  if (first == kInfinity) return kNan;
  if (first == kTransposed) return kDisplaced;
  return first == kData || first == kPrecision || first == kConstant ? kInterval : first;
}

struct Group {
  Bug bug;
  std::optional<Investigation> found;
  size_t poison = 0;
  std::string manner;
  std::set<std::string> spoiled_types;  // in which even the plainest case fails so
};

bool are_alike(const Group& a, const Group& b) {
  const std::optional<Symptom> key = key_of(a.bug.findings);
  return key == key_of(b.bug.findings) && (key != Symptom::kCrash || a.manner == b.manner);
}

class OperatorTriage {
 public:
  OperatorTriage(Rerunner& rerunner, const TriageOptions& options,
                 const std::map<std::string_view, const Case*>& cases)
      : rerunner_(rerunner), options_(options), cases_(cases) {}

  std::vector<Bug> run(std::span<pb::CaseResult* const> results) {
    // What the experiments leave of their share goes to shrinking.
    const auto start = std::chrono::steady_clock::now();
    rerunner_.allow(0.6 * options_.seconds);
    for (pb::CaseResult* result : results) {
      const Case& test = *cases_.at(result->name());
      plain_.try_emplace(result->dtype(), &test);
      if (result->status() == pb::FAILED) place(test, *result);
      earlier_.push_back(&test);
    }
    const std::chrono::duration<double> used = std::chrono::steady_clock::now() - start;
    const double left = std::max(options_.seconds - used.count(), 0.4 * options_.seconds);
    absorb_stragglers();
    std::ranges::sort(groups_, {}, [](const Group& group) {
      return std::tuple(group.bug.findings.empty(), -std::ssize(group.bug.results),
                        group.bug.results.front()->name());
    });
    std::vector<Bug> bugs;
    for (Group& group : groups_) {
      rerunner_.allow(left / static_cast<double>(groups_.size()));
      save(group);
      for (pb::CaseResult* result : group.bug.results) record_findings(group.bug.findings, *result);
      bugs.push_back(std::move(group.bug));
    }
    return bugs;
  }

 private:
  bool explains(const Group& group, const Case& test, const pb::CaseResult& result) {
    if (!group.found) return false;
    const bool anywhere = !group.found->repeatable || !group.found->before.empty();
    if (anywhere ||
        (group.spoiled_types.contains(result.dtype()) && manner_of(result) == group.manner)) {
      return true;
    }
    // Ordinary data cures any bug of values, so one that shows itself to be another stays apart.
    const std::optional<Symptom> own = key_of(findings_of(result));
    const bool special =
        own == Symptom::kNan || own == Symptom::kZero || own == Symptom::kSubnormal;
    if (special && key_of(group.bug.findings) == Symptom::kInterval) return false;
    rerunner_.poison = group.poison;
    return group.found->cure && !has_hung(result) && rerunner_.passes(group.found->cure(test));
  }

  void place(const Case& test, pb::CaseResult& result) {
    const auto known = std::ranges::find_if(
        groups_, [&](const Group& group) { return explains(group, test, result); });
    if (known != groups_.end()) {
      join_group(*known, result);
      return;
    }
    Group group{.bug = {{&result}, findings_of(result)}, .manner = manner_of(result)};
    const Case& plain = *plain_.at(result.dtype());
    if (rerunner_.has_time() && !has_hung(result)) {
      group.found = investigate(rerunner_, test, group.bug.findings, plain,
                                groups_.empty() ? &earlier_ : nullptr);
      group.poison = rerunner_.poison;
      group.bug.findings = group.found->findings;
      if (&test == &plain && !group.found->cure) group.spoiled_types = {result.dtype()};
    } else if (!groups_.empty() && groups_.front().found) {
      // With no time left to tell, a pattern is more likely another face of a known bug.
      group.bug.findings.clear();
    }
    add_findings(group.bug.findings, stated_findings(result));
    const auto alike =
        std::ranges::find_if(groups_, [&](const Group& other) { return are_alike(group, other); });
    if (alike == groups_.end()) {
      groups_.push_back(std::move(group));
    } else {
      alike->spoiled_types.merge(group.spoiled_types);
      join_group(*alike, result);
    }
  }

  // A bug of values also hits a few elements of ordinary data, too few to show a pattern.
  void absorb_stragglers() {
    // A group that had no cause at first may since have got another group's.
    for (size_t i = groups_.size(); i-- > 1;) {
      const auto first = std::ranges::find_if(
          groups_, [&](const Group& other) { return are_alike(groups_[i], other); });
      if (first != groups_.begin() + static_cast<ptrdiff_t>(i)) {
        absorb(*first, groups_.begin() + static_cast<ptrdiff_t>(i));
      }
    }
    const auto by_key = [&](std::optional<Symptom> key) {
      return std::ranges::find_if(
          groups_, [&](const Group& group) { return key_of(group.bug.findings) == key; });
    };
    const auto stragglers = by_key(std::nullopt);
    const auto of_values = by_key(Symptom::kInterval);
    if (stragglers == groups_.end() || of_values == groups_.end()) return;
    if (stragglers->bug.results.size() < of_values->bug.results.size()) {
      absorb(*of_values, stragglers);
    }
  }

  void absorb(Group& group, std::vector<Group>::iterator other) {
    std::ranges::copy(other->bug.results, std::back_inserter(group.bug.results));
    groups_.erase(other);
  }

  // An interval that a later case shows is a better account than "some data".
  static void join_group(Group& group, pb::CaseResult& result) {
    group.bug.results.push_back(&result);
    Findings& findings = group.bug.findings;
    if (!findings.empty() && findings.front().symptom != Symptom::kData) return;
    for (const Finding& finding : findings_of(result)) {
      if (finding.symptom != Symptom::kInterval) continue;
      std::erase_if(findings, [](const Finding& old) { return old.symptom == Symptom::kData; });
      add_findings(findings, {finding});
      std::swap(group.bug.results.front(), group.bug.results.back());
    }
  }

  void save(Group& group) {
    Bug& bug = group.bug;
    std::vector<Case> cases = {*cases_.at(bug.results.front()->name())};
    if (group.found) {
      const Investigation& found = *group.found;
      rerunner_.poison = group.poison;
      cases = found.before;
      cases.push_back(found.repeatable && found.before.empty() ? shrink(rerunner_, found.subject)
                                                               : found.subject);
      if (!found.repeatable) bug.replay_flags = " --repeats 200";
    }
    for (size_t i = 0; i < cases.size(); ++i) {
      cases[i].label = i + 1 < cases.size() ? fmt::format("before_{}", i + 1) : "";
    }
    Case& last = cases.back();
    name_case(last);
    const std::string identity =
        fmt::format("{}/{}", bug.results.front()->name(), rerunner_.seed());
    const Path path =
        options_.folder / fmt::format("{}-{}-{:06x}.textproto", last.op->name,
                                      bug.results.front()->dtype(), stable_hash(identity) >> 40);
    try {
      write_cases(path, cases);
      bug.saved = path;
      if (group.found && group.found->repeatable && cases.size() == 1) describe_saved(bug);
    } catch (const Error& error) {
      bug.unsaved = error.what();
    }
  }

  // From the file itself, which shows that it replays.
  void describe_saved(Bug& bug) {
    const Suite suite = load_suite({bug.saved});
    if (suite.cases.size() != 1) {
      throw Error("{} does not read back: {}", std::exchange(bug.saved, {}).string(),
                  join(suite.errors, "; "));
    }
    rerunner_.allow(1e6);
    const Rerunner::Run run = rerunner_.run(suite.cases.front(), {.repeats = 2});
    if (run.status != Rerunner::Status::kFails) {
      throw Error("the failure does not show in {}", std::exchange(bug.saved, {}).string());
    }
    const pb::Element& worst = run.result.accuracy().worst();
    bug.smallest = run.result.name();
    if (!worst.got_text().empty()) {
      bug.smallest += fmt::format(": got {}, expected {}", worst.got_text(), worst.expected_text());
    }
  }

  Rerunner& rerunner_;
  const TriageOptions& options_;
  const std::map<std::string_view, const Case*>& cases_;
  std::map<std::string, const Case*> plain_;
  std::vector<const Case*> earlier_;
  std::vector<Group> groups_;
};

}  // namespace

std::vector<Bug> triage(const Suite& suite, const std::vector<pb::CaseResult*>& results,
                        Backend& backend, const RunOptions& options,
                        const TriageOptions& triage_options) {
  std::map<std::string_view, const Case*> cases;
  for (const Case& test : suite.cases) cases[test.name] = &test;
  Rerunner rerunner(backend, options);
  std::vector<Bug> bugs;
  for (auto first = results.begin(); first != results.end();) {
    const auto last = std::find_if(first, results.end(), [&](const pb::CaseResult* result) {
      return result->op() != (*first)->op();
    });
    std::ranges::move(OperatorTriage(rerunner, triage_options, cases).run({first, last}),
                      std::back_inserter(bugs));
    first = last;
  }
  return bugs;
}

}  // namespace optest
