#include "optest/problem/ground.h"

#include <algorithm>

#include "optest/base/text.h"

namespace optest {
namespace {

// A unit takes about 0.1 microseconds.
constexpr double kTypicalWork = 150e3;
constexpr double kLargeWork = 2.5e6;
constexpr double kLeastTotalWork = 60e6;
constexpr double kMostTotalWork = 200e6;
constexpr double kDeepFactor = 8;

void set_usual(ReferenceWorker& worker, DType dtype, const NamedTexts& point) {
  for (SizeSpec& size : worker.sizes(dtype)) size.usual = point.at(size.name);
}

void require_accepted(const CallSurvey& survey, const CallRecipe& recipe) {
  if (survey.status != CallSurvey::Status::kRejected) return;
  throw TypeRejected(
      "no valid call could be made of {}: {}\n`inputs` must return one that the reference takes, "
      "for its default sizes; the kernel was not run",
      recipe.text(), survey.rejection);
}

// The usual sizes, shrunk to the first of some growing budgets that they can be fitted to.
NamedTexts affordable_usual(const SizeSearch& search, DType dtype) {
  NamedTexts usual = search.usual();
  const CallSurvey first = search.survey(usual, kLargeWork);
  require_accepted(first, {dtype, usual});
  if (first.accepted()) return usual;
  double budget = kLargeWork / 2;
  while (budget < 8 * most_work()) {
    const double allowed = std::min(budget, most_work());
    if (const std::optional<NamedTexts> point = search.fit(usual, {}, allowed)) return *point;
    require_accepted(search.survey(usual, allowed), {dtype, usual});
    budget *= 8;
  }
  throw Error("judging {} needs more memory than there is; make its sizes smaller, with --size",
              CallRecipe{dtype, usual}.text());
}

WorkBudget budget_of(const SizeSearch& search, bool deep) {
  const double usual = search.survey(search.usual(), most_work()).work;
  // A reference of many operations has a cost that no size takes away.
  const double fixed = search.survey(search.least(search.usual(), usual), most_work()).work;
  WorkBudget budget{.typical =
                        std::max({kTypicalWork, 3 * fixed, std::min(usual, kLargeWork / 4)})};
  budget.large = std::max({kLargeWork, 8 * budget.typical, 2 * usual}) * (deep ? kDeepFactor : 1);
  budget.total = std::clamp(350 * budget.typical, kLeastTotalWork, kMostTotalWork);
  budget.total *= deep ? kDeepFactor : 1;
  budget.typical = std::min(budget.typical, most_work());
  budget.large = std::min(budget.large, most_work());
  return budget;
}

// A kernel for such a problem may be written for the given sizes alone. A size counts as fixed if
// the kernel passes with it, and does not with twice or half of it.
void hold_fixed_sizes(ReferenceWorker& worker, DType dtype, Ground& ground, bool deep,
                      const TryCase& try_case) {
  const SizeSearch& search = ground.search;
  const NamedTexts usual = search.usual();
  NamedTexts anchor = usual;
  if (try_case({dtype, usual}) != Taken::kPasses) {
    // Every wrong kernel comes this way too, so the quick level may not spend minutes here.
    const double most = deep ? most_work() : std::min(most_work(), kMostTotalWork / 4);
    const std::vector<NamedTexts>& given = worker.given(dtype);
    const auto fits = std::ranges::find_if(
        given, [&](const NamedTexts& point) { return search.survey(point, most).accepted(); });
    if (fits == given.end()) {
      ground.notes.emplace_back(
          "the problem's sizes were shrunk, and its own are too large to try here. If the kernel "
          "is written for those alone, hold the ones it needs with --size, or use --level full");
    }
    if (fits == given.end() || try_case({dtype, *fits}) != Taken::kPasses) return;
    anchor = *fits;
  }
  std::vector<std::string> held;
  for (SizeSpec& size : worker.sizes(dtype)) {
    NamedTexts other = anchor;
    other[size.name] = usual.at(size.name);
    if (other == anchor && !size.is_free()) continue;
    const bool shrinks = other != anchor;
    if (!shrinks) other = with_size(anchor, size.name, 2 * size_at(anchor, size.name));
    const double budget = 4 * search.survey(anchor, most_work()).work + kLargeWork;
    if (!search.survey(other, std::min(budget, most_work())).accepted()) continue;
    if (try_case({dtype, other}) == Taken::kPasses) {
      if (shrinks) anchor = other;
    } else if (shrinks || std::ranges::any_of(worker.given(dtype), [&](const NamedTexts& point) {
                 return point.at(size.name) == anchor.at(size.name);
               })) {
      size.allowed = {anchor.at(size.name)};
      held.push_back(fmt::format("{}={}", size.name, anchor.at(size.name)));
    }
  }
  set_usual(worker, dtype, anchor);
  ground.budget = budget_of(search, deep);
  if (held.empty()) return;
  ground.notes.push_back(fmt::format(
      "the kernel works only with the problem's own {}, so no other was tried", join(held, ", ")));
}

void learn_steps(DType dtype, Ground& ground, const TryCase& try_case) {
  SizeSearch& search = ground.search;
  const NamedTexts usual = search.usual();
  const double budget = ground.budget.large;
  // After a failure, the cases themselves will show more than further trials would.
  bool ask_kernel = true;
  const auto is_taken = [&](const std::optional<NamedTexts>& point) {
    if (!point || !ask_kernel) return point.has_value();
    const Taken trial = try_case({dtype, *point});
    ask_kernel = trial != Taken::kFails;
    return trial != Taken::kRefused;
  };
  NamedTexts ragged = usual;
  for (const std::string& name : search.free_sizes()) {
    ragged = with_size(ragged, name, (size_at(usual, name) + 1) | 1);
  }
  if (search.survey(ragged, budget).accepted() && is_taken(ragged)) return;
  for (const std::string& name : search.free_sizes()) {
    const int64_t value = size_at(usual, name);
    int64_t found = 0;
    for (const int64_t step : Dims{1, 2, 4, 8, 16, 32, 64, 128, value}) {
      if (step < 1 || step > std::max<int64_t>(value, 1)) continue;
      // An odd multiple, so that it speaks for this step and no greater one.
      const int64_t next = step == value ? 2 * value : ((value / step + 1) | 1) * step;
      if (!is_taken(search.fit(with_size(usual, name, next), {name}, budget))) continue;
      found = step;
      break;
    }
    search.set_step(name, found);
  }
}

}  // namespace

Ground explore(ReferenceWorker& worker, DType dtype, bool deep, const TryCase& try_case) {
  Ground ground{.search = {worker, dtype}};
  set_usual(worker, dtype, affordable_usual(ground.search, dtype));
  ground.budget = budget_of(ground.search, deep);
  if (worker.outline().kernel_may_fix_sizes) {
    hold_fixed_sizes(worker, dtype, ground, deep, try_case);
  } else if (try_case({dtype, ground.search.usual()}) == Taken::kFails) {
    learn_steps(dtype, ground, [](const CallRecipe&) { return Taken::kPasses; });
    return ground;
  }
  learn_steps(dtype, ground, try_case);
  return ground;
}

}  // namespace optest
