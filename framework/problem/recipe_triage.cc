#include "optest/problem/recipe_triage.h"

#include <algorithm>
#include <chrono>

#include "optest/base/text.h"
#include "optest/check/triage/grouping.h"
#include "optest/problem/recipe_causes.h"
#include "optest/runner/admission.h"
#include "optest/runner/exporter.h"
#include "optest/runner/staged_call.h"

namespace optest {
namespace {

using Status = Rerunner::Status;

constexpr int kRepeatsForARace = 200;

struct RecipeGroup {
  Bug bug;
  CallRecipe subject;  // as plain as it can be and still fail
  std::vector<RecipeCause> causes;
  std::optional<CallRecipe> before;  // what must run first, where the kernel keeps state
  size_t poison = 0;
  bool examined = false;
  bool repeatable = true;

  // Then it fails on anything, and its other failures tell nothing new.
  bool is_general() const { return examined && causes.empty(); }
};

class RecipeTriage {
 public:
  RecipeTriage(ProblemSuite& problem, std::vector<Result>& results, Backend& backend,
               const RunOptions& options)
      : problem_(problem), results_(results), backend_(backend), rerunner_(backend, options) {}

  // Cases that are plain and small come first in a run, and so become the examples.
  void group(double seconds) {
    std::vector<Result*> failures;
    for (Result& result : results_) {
      if (result.failed()) failures.push_back(&result);
    }
    std::ranges::stable_sort(failures, std::greater<>(), &Result::severity);
    rerunner_.allow(seconds);
    std::erase_if(failures, [&](Result* result) { return place(*result); });
    for (Result* result : failures) place_unexamined(*result);
  }

  std::vector<Bug> finish(double seconds, const RunOptions& options, const Path& folder,
                          const ReplayOfCases& replay) {
    std::ranges::stable_sort(groups_, std::greater<>(), [](const RecipeGroup& group) {
      return std::pair(group.bug.example().severity, group.examined);
    });
    std::vector<Bug> bugs;
    for (RecipeGroup& group : groups_) {
      rerunner_.allow(seconds / static_cast<double>(groups_.size()));
      shrink(group);
      std::vector<std::string> names = {case_for(group.subject).name};
      if (group.before) names.insert(names.begin(), case_for(*group.before).name);
      group.bug.results.front()->replay = replay(names, group.repeatable ? 0 : kRepeatsForARace);
      save(group, options, folder);
      bugs.push_back(std::move(group.bug));
    }
    return bugs;
  }

 private:
  Case case_for(const CallRecipe& recipe) const { return case_of(problem_.op(), recipe); }
  CallRecipe recipe_of(const Result& result) const { return recipe_named(result.op, result.name); }
  RecipeExperiments experiments_on(const Result& result, size_t poison) {
    rerunner_.follow(result);
    rerunner_.poison = poison;
    return {rerunner_, problem_.worker(), problem_.op(), recipe_of(result)};
  }

  static bool is_of_kind(const RecipeGroup& group, const Result& result) {
    const Result& example = group.bug.example();
    return example.severity == result.severity && example.fails_like(result);
  }

  // False if there was no time to tell where it belongs.
  bool place(Result& result) {
    add_findings(result.findings, observed_findings(result));
    const CallRecipe recipe = recipe_of(result);
    for (RecipeGroup& group : groups_) {
      const bool same_type = group.subject.dtype == recipe.dtype;
      const bool erratic = !group.repeatable || group.before;
      if (is_of_kind(group, result) && group.is_general() && (same_type || erratic)) {
        group.bug.results.push_back(&result);
        return true;
      }
    }
    // Running it again would take the whole of another time-out.
    if (!rerunner_.has_time() || result.failure == Result::Failure::kHung) return false;
    for (RecipeGroup& group : groups_) {
      if (!is_of_kind(group, result) || group.causes.empty()) continue;
      if (!is_cured_like(group, result)) continue;
      group.bug.results.push_back(&result);
      return true;
    }
    RecipeGroup group{.bug = {{&result}}, .subject = recipe};
    examine(group);
    if (!group.examined && !groups_.empty()) return false;
    const auto alike = std::ranges::find_if(
        groups_, [&](const RecipeGroup& other) { return are_alike(group, other); });
    if (alike == groups_.end()) {
      groups_.push_back(std::move(group));
    } else {
      alike->bug.results.push_back(&result);
      // It is the plainest failure of its type, so the rest of that type follow it.
      if (group.is_general()) alike->subject = group.subject;
    }
    return true;
  }

  static bool are_alike(const RecipeGroup& a, const RecipeGroup& b) {
    if (!is_of_kind(b, a.bug.example()) || a.causes.empty() != b.causes.empty()) return false;
    // Each argument's data is a cause of its own, but seldom a bug of its own.
    return a.causes.empty() ||
           a.causes.front().finding.summary == b.causes.front().finding.summary ||
           (a.causes.front().finding.symptom == Symptom::kData &&
            b.causes.front().finding.symptom == Symptom::kData);
  }

  // The group's cause is given only to a case that the same change mends.
  bool is_cured_like(const RecipeGroup& group, Result& result) {
    const RecipeCause& cause = group.causes.front();
    CallRecipe recipe = recipe_of(result);
    const bool of_data = cause.finding.symptom == Symptom::kData;
    std::optional<CallRecipe> cured = cause.cure(recipe);
    if (of_data && !recipe.data.empty()) (cured = recipe)->data.clear();
    if (!cured || !experiments_on(result, group.poison).passes(cured)) return false;
    Finding finding = cause.finding;
    finding.evidence = fmt::format("{} passes", case_for(*cured).name);
    if (of_data) finding.summary = "it fails only on this data";
    const bool of_layout = recipe.layouts != cured->layouts;
    if (of_layout && recipe.layouts != group.subject.layouts) {
      finding.summary = "it fails only in this layout";
    }
    add_findings(result.findings, {finding});
    return true;
  }

  void place_unexamined(Result& result) {
    auto group = std::ranges::find_if(groups_, [&](const RecipeGroup& other) {
      return !other.examined && is_of_kind(other, result);
    });
    if (group == groups_.end()) group = groups_.insert(group, {.subject = recipe_of(result)});
    group->bug.results.push_back(&result);
    if (result.failure != Result::Failure::kHung) ++group->bug.not_examined;
  }

  bool reproduces(const CallRecipe& recipe, RecipeGroup& group) {
    for (group.poison = 0; group.poison < 2; ++group.poison) {
      if (rerunner_.reproduces(rerunner_.run(case_for(recipe), {group.poison}))) return true;
    }
    group.poison = 0;
    return false;
  }

  // The calls that ran before it: first the last with its sizes, and then the nearest.
  std::vector<CallRecipe> suspects_before(const Result& result) const {
    constexpr size_t kMost = 4;
    const CallRecipe own = recipe_of(result);
    std::vector<CallRecipe> earlier;
    for (const Result* other = &result; other != results_.data();) {
      earlier.push_back(recipe_of(*--other));
    }
    const auto twin = std::ranges::find(earlier, own.sizes, &CallRecipe::sizes);
    if (twin != earlier.end()) std::rotate(earlier.begin(), twin, twin + 1);
    if (earlier.size() > kMost) earlier.erase(earlier.begin() + kMost - 1, earlier.end() - 1);
    return earlier;
  }

  // For a case that passes in a fresh process.
  void examine_state(RecipeGroup& group) {
    Result& result = *group.bug.results.front();
    for (const CallRecipe& before : suspects_before(result)) {
      backend_.restart();
      rerunner_.run(case_for(before), {});
      if (!rerunner_.reproduces(rerunner_.run(case_for(group.subject), {}))) continue;
      // A race could have done that once.
      backend_.restart();
      if (rerunner_.run(case_for(group.subject), {.repeats = 8}).status != Status::kPasses) break;
      group.before = before;
      const bool twin = before.dtype == group.subject.dtype && before.sizes == group.subject.sizes;
      result.findings = {
          {.symptom = Symptom::kCallOrder,
           .summary = twin ? "it keeps state from an earlier call of the same sizes, as a cache by "
                             "shape or address does"
                           : "it keeps state from an earlier call",
           .evidence = fmt::format("it passes in a fresh process, and fails after {}",
                                   case_for(before).name),
           .by_experiment = true}};
      return;
    }
    group.repeatable = false;
    if (!rerunner_.has_time()) return;
    result.findings = {{.symptom = Symptom::kUnrepeatable,
                        .summary = "it fails only at times: a race, unset memory, or state from "
                                   "earlier calls",
                        .evidence = "the same call passed when it was run again",
                        .by_experiment = true}};
  }

  void examine(RecipeGroup& group) {
    Result& result = *group.bug.results.front();
    rerunner_.follow(result);
    // A restart may make the kernel compile again, so later groups try without one first.
    bool repeats = !groups_.empty() && reproduces(group.subject, group);
    if (!repeats) {
      backend_.restart();
      repeats = reproduces(group.subject, group);
    }
    if (repeats) {
      group.causes = experiments_on(result, group.poison).find_causes(group.subject);
      add_causes(group.causes, result.findings);
    } else {
      examine_state(group);
    }
    group.examined = rerunner_.has_time() || !group.causes.empty();
    if (!group.examined) group.bug.not_examined = 1;
  }

  // A result holds one finding for each symptom, so two conditions of one kind are joined.
  static void add_causes(const std::vector<RecipeCause>& causes, Findings& findings) {
    Findings joined;
    for (const RecipeCause& cause : causes) {
      const auto same = std::ranges::find(joined, cause.finding.symptom, &Finding::symptom);
      if (same == joined.end()) {
        joined.push_back(cause.finding);
        continue;
      }
      same->summary += ", and" + cause.finding.summary.substr(std::string_view("it fails").size());
      same->evidence = "the same call passes without either";
    }
    add_findings(findings, joined);
  }

  void shrink(RecipeGroup& group) {
    if (!group.examined || !group.repeatable || group.before) return;
    const CallRecipe smaller =
        experiments_on(group.bug.example(), group.poison).shrunk(group.subject, group.causes);
    const bool cut_short = !rerunner_.has_time();
    rerunner_.allow(1e6);
    const Rerunner::Run run = rerunner_.run(case_for(smaller), {.repeats = 2});
    if (run.status != Status::kFails) {
      group.subject = recipe_of(group.bug.example());
      return;
    }
    group.subject = smaller;
    std::string& text = group.bug.smallest = run.result.name;
    if (const auto& verdict = run.result.verdict; verdict && verdict->worst && !verdict->passed()) {
      text += fmt::format(": got {}, expected {}", verdict->worst->got_text,
                          verdict->worst->expected_text);
    }
    if (cut_short) text += " (the budget ran out while shrinking)";
  }

  void save(RecipeGroup& group, const RunOptions& options, const Path& folder) {
    const Case test = case_for(group.subject);
    const Path path =
        folder / fmt::format("{}-{}-{:06x}", test.op->name, name_of(group.subject.dtype),
                             stable_hash(fmt::format("{}/{}", test.name, options.seed)) >> 40);
    try {
      save_tensors(test, options, path);
      group.bug.tensors = path;
    } catch (const Error& error) {
      group.bug.unsaved = error.what();
    } catch (const Unsupported& reason) {
      group.bug.unsaved = reason.what();
    }
  }

  ProblemSuite& problem_;
  std::vector<Result>& results_;
  Backend& backend_;
  Rerunner rerunner_;
  std::vector<RecipeGroup> groups_;
};

}  // namespace

std::vector<Bug> triage_recipes(ProblemSuite& problem, std::vector<Result>& results,
                                Backend& backend, const RunOptions& options,
                                const TriageOptions& triage_options, const ReplayOfCases& replay) {
  // Experiments get up to this share of the budget, and shrinking gets the rest.
  constexpr double kShareOfExperiments = 0.7;
  RecipeTriage triage(problem, results, backend, options);
  triage.group(kShareOfExperiments * triage_options.seconds);
  return triage.finish((1 - kShareOfExperiments) * triage_options.seconds, options,
                       triage_options.folder, replay);
}

void save_tensors(const Case& test, const RunOptions& options, const Path& folder) {
  const MadeCase made = test.op->maker->make(test, options.seed, options.contract);
  const Operator& op = *made.test.op;
  Call call;
  prepare_call(made.test, options, call, Storage::allocate);
  std::error_code ignored;  // writing the first file says why
  std::filesystem::create_directories(folder, ignored);
  const auto file_for = [&](std::string name) {
    std::ranges::replace(name, '/', '_');
    return folder / (name + ".npy");
  };
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    write_tensor(file_for(op.input_name(i)), call.inputs[i]);
  }
  const std::vector<Tensor> goldens = compute_goldens(call);
  for (size_t i = 0; i < goldens.size(); ++i) {
    write_tensor(file_for("expected_" + op.output_name(i)), goldens[i]);
  }
}

}  // namespace optest
