#pragma once

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "optest/check/triage/rerunner.h"
#include "optest/problem/size_search.h"

// Internal: finds what a failure depends on, in the user's own terms: which size, which option, and
// which argument's data or layout. Each is taken away in turn, and what can't be is a cause.

namespace optest {

// Takes a cause out of a recipe. Nothing, if the recipe doesn't have it.
using Cure = std::function<std::optional<CallRecipe>(const CallRecipe&)>;

struct RecipeCause {
  Finding finding;
  Cure cure;
};

// Runs variations of one failing recipe. The rerunner follows its failure.
class RecipeExperiments {
 public:
  RecipeExperiments(Rerunner& rerunner, ReferenceWorker& worker, const Operator& op,
                    const CallRecipe& failing);

  // kUnknown also for sizes that the reference rejects, or that are much more work.
  Rerunner::Status ask(const std::optional<CallRecipe>& recipe);
  bool fails(const std::optional<CallRecipe>& recipe) {
    return ask(recipe) == Rerunner::Status::kFails;
  }
  bool passes(const std::optional<CallRecipe>& recipe) {
    return ask(recipe) == Rerunner::Status::kPasses;
  }

  // Makes `subject` as plain as it can be and still fail, and says what it still needs.
  std::vector<RecipeCause> find_causes(CallRecipe& subject);
  // With the smallest sizes at which it fails, and for the same causes.
  CallRecipe shrunk(CallRecipe subject, const std::vector<RecipeCause>& causes);

 private:
  void simplify(CallRecipe& subject);
  void add_if_cured(const CallRecipe& subject, RecipeCause cause, std::vector<RecipeCause>& causes);
  std::optional<RecipeCause> cause_in_size(const CallRecipe& subject, const SizeSpec& size);

  Rerunner& rerunner_;
  ReferenceWorker& worker_;
  const Operator& op_;
  double most_work_;
  std::map<std::string, Rerunner::Status> known_;
};

}  // namespace optest
