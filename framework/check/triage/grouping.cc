#include "optest/check/triage/grouping.h"

#include <algorithm>
#include <array>

namespace optest {
namespace {

using Failure = Result::Failure;

std::optional<Symptom> first_cause(const Result& result) {
  return result.findings.empty() ? std::nullopt : std::optional(result.findings.front().symptom);
}

std::optional<Symptom> family_of(const Result& result) {
  return result.findings.empty() ? std::nullopt
                                 : std::optional(family_of(result.findings.front().symptom));
}

bool are_alike(const Result& a, const Result& b) {
  return family_of(a) == family_of(b) && (family_of(a) != Symptom::kCrash || a.fails_like(b));
}

bool needs_special_values(const Result& result) {
  const std::optional<Symptom> cause = first_cause(result);
  return cause == Symptom::kNan || cause == Symptom::kInfinity || cause == Symptom::kZero ||
         cause == Symptom::kSubnormal;
}

// The example may happen to need something, such as an axis, that is no part of the bug. That shows
// where most of the cases have another of its causes, and not this one.
void drop_incidental_causes(Bug& bug) {
  const auto cases_with = [&](const Finding& finding) {
    return std::ranges::count_if(bug.results, [&](const Result* result) {
      return has_symptom(result->findings, finding.symptom);
    });
  };
  const auto is_circumstance = [](const Finding& finding) {
    constexpr std::array kCircumstances = {Symptom::kAttribute, Symptom::kLastTile,
                                           Symptom::kOneCore,   Symptom::kTileEdge,
                                           Symptom::kSize,      Symptom::kFromRow};
    return std::ranges::count(kCircumstances, finding.symptom) > 0;
  };
  Findings& causes = bug.results.front()->findings;
  const auto is_outnumbered = [&](const Finding& first) {
    return std::ranges::any_of(causes, [&](const Finding& other) {
      return cases_with(other) >= std::max<int64_t>(4, 2 * cases_with(first));
    });
  };
  if (!causes.empty() && is_circumstance(causes.front()) && is_outnumbered(causes.front())) {
    causes.erase(causes.begin());
  }
}

class Grouper {
 public:
  Grouper(Rerunner& rerunner, const std::vector<const Case*>& ran)
      : rerunner_(rerunner), ran_(ran) {}

  void place(const FailedCase& failed) {
    Result& result = *failed.result;
    add_findings(result.findings, observed_findings(result));
    // Running it again would take the whole of another time-out.
    const bool may_rerun = result.failure != Failure::kHung;
    for (Group& group : groups_) {
      if (follows_from(group, result) || (may_rerun && is_cured_like(group, failed))) {
        join(group, result);
        return;
      }
    }
    for (Group& group : groups_) {
      if (shows_cause_of(group, result)) {
        join(group, result);
        return;
      }
    }
    Group group{.bug = {{&result}}, .first = failed};
    if (may_rerun) examine(group);
    add(std::move(group));
  }

  std::vector<Group> finish() && {
    absorb_where(shows_part_of);
    // A paragraph for what is left would only add to those that say something. But an unexplained
    // `wrong` failure may be a bug of its own, and must be seen.
    absorb_where([](const Group& group, const Group&) {
      return group.bug.example().findings.empty() &&
             group.bug.example().severity != Severity::kWrong;
    });
    for (Group& group : groups_) drop_incidental_causes(group.bug);
    return std::move(groups_);
  }

 private:
  // Where the kernel fails at random, by its state, or on anything, other failures tell nothing
  // new. They join the group, but are not given its cause.
  static bool follows_from(const Group& group, const Result& result) {
    if (!group.found) return false;
    if (!group.found->repeatable || !group.found->before.empty()) return true;
    return group.broken_types.contains(result.dtype) && result.fails_like(*group.first.result) &&
           !needs_special_values(result);
  }

  // If the change that mends the group's first case mends this one, it gets that cause.
  bool is_cured_like(const Group& group, const FailedCase& failed) {
    if (!group.found || !group.found->cure || !rerunner_.has_time()) return false;
    Finding cause = group.found->cured;
    // Ordinary data cures any bug of values, so a case that shows another cause stays apart.
    const std::optional<Symptom> own = family_of(*failed.result);
    if (cause.symptom == Symptom::kData && own && outranks(*own, Symptom::kSize) &&
        !has_symptom(group.bug.example().findings, *own)) {
      return false;
    }
    rerunner_.follow(*failed.result);
    rerunner_.poison = group.poison;
    if (!rerunner_.passes(group.found->cure(*failed.test))) return false;
    if (cause.symptom == Symptom::kData) cause.summary = only_on_data(*failed.test);
    cause.evidence =
        fmt::format("the change that mends {} mends this case too", group.first.test->name);
    add_findings(failed.result->findings, {cause});
    return true;
  }

  // An error may have any cause, so it takes experiments to tell.
  static bool shows_cause_of(const Group& group, const Result& result) {
    const std::optional<Symptom> own = first_cause(result);
    return own && own != Symptom::kCrash && own == first_cause(group.bug.example());
  }

  // A small case often shows only the lesser of a bug's causes.
  static bool shows_part_of(const Group& group, const Group& other) {
    const std::optional<Symptom> cause = first_cause(group.bug.example());
    const bool stands_alone = group.found && group.found->cure && cause != Symptom::kData;
    return cause && cause != Symptom::kCrash && !stands_alone &&
           has_symptom(other.bug.example().findings, *cause);
  }

  void examine(Group& group) {
    const auto& [test, result, plainest] = group.first;
    if (rerunner_.has_time()) {
      // One look at the calls before is enough, as each restarts the kernel's process many times.
      const std::vector<const Case*> earlier(ran_.begin(), std::ranges::find(ran_, test));
      rerunner_.follow(*result);
      group.found = investigate(rerunner_, *test, result->findings, *plainest,
                                groups_.empty() ? &earlier : nullptr);
      group.poison = rerunner_.poison;
      result->findings = group.found->findings;
      add_findings(result->findings, observed_findings(*result));
      if (test == plainest && !group.found->cure) group.broken_types = {result->dtype};
    }
    if (rerunner_.has_time()) return;
    result->diagnosis_note =
        "the budget ran out before its experiments were done; --budget gives more";
    group.bug.not_examined = 1;
  }

  void add(Group group) {
    const Result& result = group.bug.example();
    // Without experiments, a pattern is more likely another face of a known bug than a new one. All
    // such cases stay together, unless no case at all was examined.
    const bool unexamined = !group.found && group.bug.not_examined > 0;
    const auto alike = std::ranges::find_if(groups_, [&](const Group& other) {
      const bool rest =
          unexamined && groups_.front().found && !other.found && other.bug.not_examined > 0;
      return rest || are_alike(result, other.bug.example());
    });
    if (alike == groups_.end()) {
      groups_.push_back(std::move(group));
    } else {
      absorb(*alike, group);
    }
  }

  // A later case that shows more than "some data" makes the better example.
  static void join(Group& group, Result& result) {
    std::vector<Result*>& results = group.bug.results;
    results.push_back(&result);
    const std::optional<Symptom> own = first_cause(result);
    if (own && first_cause(*results.front()) == Symptom::kData && outranks(*own, Symptom::kData) &&
        family_of(*own) == Symptom::kData) {
      std::swap(results.front(), results.back());
    }
  }

  static void absorb(Group& group, Group& other) {
    for (Result* result : other.bug.results) join(group, *result);
    group.bug.not_examined += other.bug.not_examined;
    group.broken_types.merge(other.broken_types);
  }

  // Moves each group into the largest other one that it belongs to.
  void absorb_where(bool (*belongs)(const Group& group, const Group& other)) {
    for (auto group = groups_.begin(); group != groups_.end();) {
      Group* host = nullptr;
      for (Group& other : groups_) {
        const bool larger = host == nullptr || other.bug.results.size() > host->bug.results.size();
        if (&other != &*group && larger && belongs(*group, other)) host = &other;
      }
      if (host != nullptr) absorb(*host, *group);
      group = host != nullptr ? groups_.erase(group) : group + 1;
    }
  }

  Rerunner& rerunner_;
  const std::vector<const Case*>& ran_;
  std::vector<Group> groups_;
};

}  // namespace

Findings observed_findings(const Result& result) {
  const std::string said = first_line(result.message);
  switch (result.failure) {
    case Failure::kStrayWrite:
      return {{Symptom::kStrayWrite, "it writes out of bounds", said}};
    case Failure::kChangedInput:
      return {{Symptom::kInputChanged, "it changes an input", said}};
    case Failure::kNoOutput:
    case Failure::kHung:
    case Failure::kCrashed:
      return {{Symptom::kCrash, "the call gives no usable output", said}};
    case Failure::kNone:
    case Failure::kWrongOutput:
    case Failure::kNotRefused:
      break;
  }
  return {};
}

std::vector<Group> group_by_cause(Rerunner& rerunner, const std::vector<FailedCase>& failures,
                                  const std::vector<const Case*>& ran) {
  Grouper grouper(rerunner, ran);
  for (const FailedCase& failed : failures) grouper.place(failed);
  return std::move(grouper).finish();
}

}  // namespace optest
