#include "optest/problem/recipe_causes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "optest/base/integers.h"
#include "optest/base/text.h"
#include "optest/problem/argument_layouts.h"

namespace optest {
namespace {

using Status = Rerunner::Status;
using MaybeRecipe = std::optional<CallRecipe>;
using Field = NamedTexts CallRecipe::*;

constexpr double kLeastWorkAllowed = 2.5e6;

CallRecipe resized(CallRecipe recipe, const std::string& name, int64_t value) {
  recipe.sizes[name] = std::to_string(value);
  return recipe;
}

Cure without(Field field, const std::string& name) {
  return [=](CallRecipe recipe) -> MaybeRecipe {
    return (recipe.*field).erase(name) > 0 ? MaybeRecipe(recipe) : std::nullopt;
  };
}

MaybeRecipe without_dead(CallRecipe recipe) {
  return std::exchange(recipe.dead, false) ? MaybeRecipe(recipe) : std::nullopt;
}

Cure with_value(const std::string& name, const std::string& value) {
  return [=](CallRecipe recipe) -> MaybeRecipe {
    return std::exchange(recipe.sizes[name], value) != value ? MaybeRecipe(recipe) : std::nullopt;
  };
}

Finding found(Symptom symptom, const std::string& condition, const std::string& passing) {
  return {.symptom = symptom,
          .summary = "it fails " + condition,
          .evidence = "the same call passes " + passing,
          .by_experiment = true};
}

Symptom symptom_of(ArgumentLayout layout) {
  if (layout == ArgumentLayout::kOffset) return Symptom::kMisaligned;
  return repeated_axes(layout) > 0 ? Symptom::kBroadcast : Symptom::kStrided;
}

// The values of one size that were tried, with the rest of the call the same.
struct SizeTrials {
  std::set<int64_t> failing;
  std::set<int64_t> passing;

  // The least power of two whose multiples all pass, if one of them lies past a failure.
  std::optional<int64_t> tile() const {
    for (int64_t tile = 2; tile <= 1024; tile *= 2) {
      const auto is_multiple = [&](int64_t value) { return value % tile == 0; };
      const auto is_ragged = [&](int64_t value) { return value > tile && value % tile != 0; };
      const auto is_beyond = [&](int64_t value) { return value > *failing.begin(); };
      if (std::ranges::none_of(failing, is_multiple)) {
        const bool fits = failing.size() > 1 && std::ranges::none_of(passing, is_ragged) &&
                          std::ranges::any_of(passing, is_beyond);
        return fits ? std::optional(tile) : std::nullopt;
      }
    }
    return std::nullopt;
  }
};

std::string values_text(const std::set<int64_t>& values) {
  constexpr size_t kMost = 6;
  std::vector<int64_t> shown(values.begin(), values.end());
  if (shown.size() > kMost) shown.erase(shown.begin() + kMost / 2, shown.end() - kMost / 2);
  return fmt::format("{}", fmt::join(shown, ", "));
}

}  // namespace

RecipeExperiments::RecipeExperiments(Rerunner& rerunner, ReferenceWorker& worker,
                                     const Operator& op, const CallRecipe& failing)
    : rerunner_(rerunner),
      worker_(worker),
      op_(op),
      most_work_(std::clamp(3 * worker.survey(failing.dtype, failing.sizes, most_work()).work,
                            std::min(kLeastWorkAllowed, most_work()), most_work())) {}

Status RecipeExperiments::ask(const MaybeRecipe& recipe) {
  if (!recipe || !rerunner_.has_time()) return Status::kUnknown;
  const auto [entry, is_new] = known_.try_emplace(recipe->text(), Status::kUnknown);
  if (is_new && worker_.survey(recipe->dtype, recipe->sizes, most_work_).accepted()) {
    entry->second = rerunner_.ask(case_of(op_, *recipe));
  }
  return entry->second;
}

void RecipeExperiments::simplify(CallRecipe& subject) {
  const auto take = [&](const MaybeRecipe& plainer) {
    if (plainer && *plainer != subject && fails(plainer)) subject = *plainer;
  };
  const NamedTexts usual = SizeSearch(worker_, subject.dtype).usual();
  take(CallRecipe{subject.dtype, usual});
  take(CallRecipe{subject.dtype, subject.sizes});
  take(without_dead(subject));
  for (const Field field : {&CallRecipe::layouts, &CallRecipe::data}) {
    for (const auto& [name, value] : NamedTexts(subject.*field)) {
      take(without(field, name)(subject));
    }
  }
  CallRecipe at_usual = subject;
  at_usual.sizes = usual;
  take(at_usual);
  for (const auto& [name, value] : usual) take(with_value(name, value)(subject));
  CallRecipe unsalted = subject;
  unsalted.salt = 0;
  take(unsalted);
}

void RecipeExperiments::add_if_cured(const CallRecipe& subject, RecipeCause cause,
                                     std::vector<RecipeCause>& causes) {
  if (passes(cause.cure(subject))) causes.push_back(std::move(cause));
}

std::optional<RecipeCause> RecipeExperiments::cause_in_size(const CallRecipe& subject,
                                                            const SizeSpec& size) {
  const std::string& name = size.name;
  const int64_t own = size_at(subject.sizes, name);
  SizeTrials trials{.failing = {own}};
  const auto try_value = [&](int64_t value) {
    const Status status = value < 1 ? Status::kUnknown : ask(resized(subject, name, value));
    if (status == Status::kFails) trials.failing.insert(value);
    if (status == Status::kPasses) trials.passing.insert(value);
    return status;
  };
  for (const int64_t value : {parse_int(size.usual), own - 1, own + 1}) try_value(value);
  if (trials.passing.empty()) return std::nullopt;
  for (int64_t tile = 2; tile <= 256; tile *= 2) try_value(round_up(own, tile));
  // An odd multiple of each tile tells it from the next, and a ragged neighbour from a threshold.
  for (int64_t tile = 4; tile <= 256; tile *= 2) try_value(((own / tile + 1) | 1) * tile);
  try_value(round_up(own, 64) + 65);
  if (const std::optional<int64_t> tile = trials.tile()) {
    const auto cure = [=](const CallRecipe& recipe) -> MaybeRecipe {
      const int64_t value = size_at(recipe.sizes, name);
      if (value % *tile == 0) return std::nullopt;
      return resized(recipe, name, round_up(value, *tile));
    };
    return RecipeCause{
        found(Symptom::kLastTile, fmt::format("when {} is no multiple of {}", name, *tile),
              fmt::format("at {}, and fails at {}", values_text(trials.passing),
                          values_text(trials.failing))),
        cure};
  }

  const bool above = *trials.passing.rbegin() < *trials.failing.begin();
  const bool below = *trials.failing.rbegin() < *trials.passing.begin();
  int64_t good = above ? *trials.passing.rbegin() : *trials.passing.begin();
  int64_t bad = above ? *trials.failing.begin() : *trials.failing.rbegin();
  while ((above || below) && std::abs(good - bad) > 1) {
    const int64_t middle = std::midpoint(good, bad);
    const Status status = try_value(middle);
    if (status == Status::kUnknown) break;
    (status == Status::kPasses ? good : bad) = middle;
  }
  std::string condition = fmt::format("at {}={}", name, values_text(trials.failing));
  if (above && trials.failing.size() > 2) condition = fmt::format("from {}={} up", name, bad);
  if (below && trials.failing.size() > 2) condition = fmt::format("up to {}={}", name, bad);
  const std::string passing = above || below ? std::to_string(good) : values_text(trials.passing);
  const int64_t mended =
      trials.passing.contains(parse_int(size.usual)) ? parse_int(size.usual) : good;
  return RecipeCause{found(Symptom::kSize, condition, fmt::format("at {}={}", name, passing)),
                     with_value(name, std::to_string(mended))};
}

std::vector<RecipeCause> RecipeExperiments::find_causes(CallRecipe& subject) {
  simplify(subject);
  std::vector<RecipeCause> causes;
  for (const auto& [name, text] : subject.layouts) {
    const ArgumentLayout layout = kArgumentLayoutNames.parse(text);
    add_if_cured(subject,
                 {found(symptom_of(layout), fmt::format("when {} {}", name, layout_phrase(layout)),
                        fmt::format("with {} in its usual layout", name)),
                  without(&CallRecipe::layouts, name)},
                 causes);
  }
  add_if_cured(
      subject,
      {found(Symptom::kDeadData, "when NaN fills the elements that the reference never uses",
             "with ordinary values there"),
       without_dead},
      causes);
  for (const auto& [name, pattern] : subject.data) {
    add_if_cured(subject,
                 {found(Symptom::kData, fmt::format("when {} {}", name, pattern_phrase(pattern)),
                        fmt::format("with {} as `inputs` draws it", name)),
                  without(&CallRecipe::data, name)},
                 causes);
  }
  // Where the data or a layout matters, another size may pass only because it has other values.
  const bool by_sizes = causes.empty();
  for (const SizeSpec& size : worker_.sizes(subject.dtype)) {
    const std::string& value = subject.sizes.at(size.name);
    if (value == size.usual) continue;
    if (!size.is_free()) {
      add_if_cured(subject,
                   {found(Symptom::kAttribute, fmt::format("with {}={}", size.name, value),
                          fmt::format("with {}={}", size.name, size.usual)),
                    with_value(size.name, size.usual)},
                   causes);
    } else if (std::optional<RecipeCause> cause = cause_in_size(subject, size)) {
      if (by_sizes || cause->finding.symptom == Symptom::kLastTile ||
          !cause->finding.summary.starts_with("it fails at")) {
        causes.push_back(std::move(*cause));
      }
    }
  }
  return causes;
}

CallRecipe RecipeExperiments::shrunk(CallRecipe subject, const std::vector<RecipeCause>& causes) {
  const auto keeps_causes = [&](const CallRecipe& smaller) {
    return fails(smaller) && (causes.empty() || passes(causes.front().cure(smaller)));
  };
  std::vector<std::string> names = SizeSearch(worker_, subject.dtype).free_sizes();
  std::ranges::stable_sort(names, std::greater<>(),
                           [&](const std::string& name) { return size_at(subject.sizes, name); });
  for (const std::string& name : names) {
    // 1, 2, 3, 4, 5, 8, 9, 16, 17 and so on: the edges of tiles, from the smallest up.
    const int64_t own = size_at(subject.sizes, name);
    for (int64_t value = 1; value < own;
         value = value % 2 == 0 || value < 4 ? value + 1 : 2 * value - 2) {
      if (!keeps_causes(resized(subject, name, value))) continue;
      subject = resized(subject, name, value);
      break;
    }
  }
  return subject;
}

}  // namespace optest
