#include "optest/problem/problem_suite.h"

#include <algorithm>

#include "optest/backend/session.h"
#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/problem/argument_layouts.h"
#include "optest/runner/evaluate.h"

namespace optest {
namespace {

void hold(SizeSpec& size, const std::vector<std::string>& values,
          const std::vector<NamedTexts>& given) {
  for (const std::string& value : values) {
    const auto has_it = [&](const NamedTexts& point) { return point.at(size.name) == value; };
    if (std::ranges::count(size.allowed, value) > 0 || std::ranges::any_of(given, has_it)) continue;
    if (!size.is_free()) {
      throw Error("--size {}={}: it can only be {}", size.name, value, join(size.allowed, ", "));
    }
    if (value.find_first_not_of("0123456789") != std::string::npos || parse_int(value) < 1) {
      throw Error("--size {}={}: a size is a whole number from 1 up", size.name, value);
    }
  }
  size.allowed = values;
  size.usual = values.front();
}

}  // namespace

CallRecipe recipe_named(const std::string& op, std::string_view case_name) {
  const std::string prefix = printable(op) + "/";
  return CallRecipe::parse(case_name.substr(case_name.starts_with(prefix) ? prefix.size() : 0));
}

ProblemSuite::ProblemSuite(const PythonHost& host)
    : worker_(std::make_shared<ReferenceWorker>(host.start_reference())),
      op_(problem_operator(worker_)) {}

DTypes ProblemSuite::types_for(const ProblemRequest& request) const {
  const ProblemOutline& outline = worker_->outline();
  DTypes types;
  for (const DType dtype : request.dtypes.empty() ? outline.dtypes : request.dtypes) {
    if (outline.only_dtypes && std::ranges::count(outline.dtypes, dtype) == 0) {
      std::vector<std::string> names;
      for (const DType own : outline.dtypes) names.emplace_back(name_of(own));
      throw Error("{} does not take {}; it takes {}", op_.name, name_of(dtype), join(names, ", "));
    }
    if (std::ranges::count(types, dtype) == 0) types.push_back(dtype);
  }
  return types;
}

void ProblemSuite::hold_sizes(DType dtype, const ProblemRequest& request) {
  std::vector<SizeSpec>& sizes = worker_->sizes(dtype);
  std::vector<NamedTexts>& given = worker_->given(dtype);
  for (const auto& [name, values] : request.held) {
    const auto size = std::ranges::find(sizes, name, &SizeSpec::name);
    if (size == sizes.end()) {
      std::vector<std::string> known;
      known.reserve(sizes.size());
      for (const SizeSpec& each : sizes) known.push_back(each.name);
      throw Error("--size: {}", unknown_name("size", name, known));
    }
    hold(*size, values, given);
    std::erase_if(given, [&](const NamedTexts& point) {
      return std::ranges::count(size->allowed, point.at(size->name)) == 0;
    });
  }
}

void ProblemSuite::add_cases(DType dtype, const ProblemRequest& request, const TryCase& try_case,
                             Suite& suite) {
  hold_sizes(dtype, request);
  const Ground ground = explore(*worker_, dtype, request.choice.deep, try_case);
  for (const std::string& note : ground.notes) {
    if (std::ranges::count(notes_, note) == 0) notes_.push_back(note);
  }
  const CallRecipe plainest{dtype, ground.search.usual()};
  if (request.fail_fast && try_case(plainest) == Taken::kFails) {
    suite.cases.push_back(case_of(op_, plainest));
    return;
  }
  ChosenRecipes chosen = choose_recipes(*worker_, dtype, ground, request.choice);
  for (CallRecipe& recipe : chosen.recipes) suite.cases.push_back(case_of(op_, std::move(recipe)));
  for (const auto& [reason, count] : chosen.dropped) {
    pb::Dropped& dropped = dropped_.emplace_back();
    dropped.set_op(printable(op_.name));
    dropped.set_dtype(std::string(name_of(dtype)));
    dropped.set_cases(count);
    dropped.set_reason(reason);
  }
}

Suite ProblemSuite::generate(const ProblemRequest& request, Backend& backend,
                             const RunOptions& options) {
  RunOptions once = options;
  once.repeats = 1;
  const TryCase try_case = [&](const CallRecipe& recipe) {
    Case test = case_of(op_, recipe);
    test.explain = false;
    const Result result = evaluate_case(test, backend, once, [](const auto&...) {});
    if (result.status == Result::Status::kInvalid) throw Error("{}", result.message);
    if (result.status == Result::Status::kSkipped) return Taken::kRefused;
    return result.failed() ? Taken::kFails : Taken::kPasses;
  };
  Suite suite;
  std::vector<std::string> rejections;
  for (const DType dtype : types_for(request)) {
    try {
      add_cases(dtype, request, try_case, suite);
    } catch (const TypeRejected& rejection) {
      if (!request.dtypes.empty()) throw;
      rejections.emplace_back(rejection.what());
      notes_.push_back(
          fmt::format("{} is left out: {}", name_of(dtype), first_line(rejections.back())));
    }
  }
  if (suite.cases.empty()) {
    throw Error("{}", rejections.empty() ? op_.name + " has no type to try" : rejections.front());
  }
  // The first case finds the kernel as a user's first call would.
  backend.restart();
  return suite;
}

Case ProblemSuite::named(const std::string& name) {
  try {
    CallRecipe recipe = recipe_named(op_.name, name);
    for (const SizeSpec& size : worker_->sizes(recipe.dtype)) {
      recipe.sizes.emplace(size.name, size.usual);
    }
    const CallSurvey survey = worker_->survey(recipe.dtype, recipe.sizes, most_work());
    const auto require = [&](const char* what, const std::string& wanted, const auto& items) {
      std::vector<std::string> known;
      known.reserve(items.size());
      for (const auto& item : items) known.push_back(item.name);
      if (!survey.accepted() || std::ranges::count(known, wanted) > 0) return;
      throw Error("{}", unknown_name(what, wanted, known));
    };
    for (const auto& [draw, pattern] : recipe.data) {
      require("draw", draw, survey.draws);
      pattern_phrase(pattern);
    }
    for (const auto& [argument, layout] : recipe.layouts) {
      require("argument", argument, survey.arguments);
      kArgumentLayoutNames.parse(layout);
    }
    return case_of(op_, std::move(recipe));
  } catch (const Error& error) {
    throw Error("--case {}: {}", name, error.what());
  }
}

}  // namespace optest
