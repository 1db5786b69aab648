#include "optest/problem/reference_worker.h"

#include <algorithm>

#include "optest/backend/session.h"
#include "optest/base/memory.h"
#include "optest/base/text.h"
#include "optest/problem/argument_layouts.h"
#include "optest/problem/traced_call.h"

namespace optest {
namespace {

std::string rejection_text(const WorkerReply& reply) {
  const std::string by = reply.body.value("by", "") == "inputs" ? "`inputs`" : "the reference";
  const bool raised = reply.status == "rejected";
  return raised ? fmt::format("{} raised {}", by, reply.message)
                : fmt::format("while running `inputs` or the reference, {}", reply.text());
}

CallSurvey survey_from(const WorkerReply& reply, double budget) {
  using enum CallSurvey::Status;
  if (reply.status == "invalid") throw Error("{}", reply.message);
  if (reply.status == "over_budget") return {.status = kOverBudget, .work = budget};
  if (reply.status != "ok") return {.status = kRejected, .rejection = rejection_text(reply)};
  CallSurvey survey{.work = reply.body.at("work")};
  for (const Json& draw : reply.body.at("draws")) {
    survey.draws.push_back(
        {draw.at("name"), kDrawKindNames.parse(draw.at("kind").get<std::string>())});
  }
  for (const Json& tensor : reply.body.at("tensors")) {
    survey.arguments.push_back(
        {tensor.at("name"), tensor.at("shape"), tensor.at("fixed"), tensor.at("repeatable")});
  }
  return survey;
}

std::string pattern_of(const CallRecipe& recipe, const std::string& draw) {
  const auto named = recipe.data.find(draw);
  return named == recipe.data.end() ? "" : named->second;
}

bool is_signed(const CallSurvey& survey, const std::string& name) {
  return std::ranges::any_of(survey.draws, [&](const CallSurvey::Draw& draw) {
    return draw.name == name && draw.kind == DrawKind::kSigned;
  });
}

// Sends the values of each draw that the worker asks for, and returns its last reply.
WorkerReply supply_draws(Session& session, WorkerReply reply, const CallRecipe& recipe,
                         const CallSurvey& survey, uint64_t seed) {
  std::map<std::string, int> counts;
  while (reply.status == "draw") {
    const Json& asked = reply.body;
    const std::string name = asked.at("name");
    DrawRequest draw{kDrawKindNames.parse(asked.at("kind").get<std::string>()), asked.at("shape"),
                     asked.value("low", int64_t{0}), asked.value("high", int64_t{0}),
                     asked.at("wide")};
    if (draw.kind == DrawKind::kUniform && is_signed(survey, name)) draw.kind = DrawKind::kSigned;
    const std::string pattern = pattern_of(recipe, name);
    const uint64_t stream = stable_hash(
        fmt::format("{}/{}/{}/{}", name, counts[name]++, shape_text(draw.shape), recipe.salt));
    const Tensor values = draw_values(draw, pattern, seed, stream);
    session.tensors().clear();
    reply = session.ask({{"values", session.share(values)},
                         {"in_range", draw.kind != DrawKind::kSigned || !leaves_range(pattern)}});
  }
  return reply;
}

std::shared_ptr<TracedCall> fetch_call(Session& session, const Json& made) {
  std::vector<Tensor> tensors;
  const auto allocate = [&](const Json& entry) {
    return tensors.emplace_back(allocate_described(session, entry));
  };
  std::vector<TracedCall::Input> inputs;
  for (const Json& input : made.at("inputs")) {
    inputs.push_back({input.at("name"), allocate(input), input.at("strides")});
  }
  auto call = std::make_shared<TracedCall>(traced_outputs_from(made, allocate));
  call->inputs = std::move(inputs);
  call->description = made.at("description").dump();
  fetch_tensors(session, tensors);
  return call;
}

// The layouts that change an argument's values, with the number of axes that each repeats.
Json repeats_of(const CallRecipe& recipe) {
  Json repeats = Json::object();
  for (const auto& [name, layout] : recipe.layouts) {
    if (const size_t axes = repeated_axes(kArgumentLayoutNames.parse(layout))) repeats[name] = axes;
  }
  return repeats;
}

// PyTorch has other kernels for these, whose errors the limits must admit too.
std::vector<std::string> channels_last_in(const CallRecipe& recipe) {
  std::vector<std::string> names;
  for (const auto& [name, layout] : recipe.layouts) {
    if (kArgumentLayoutNames.parse(layout) == ArgumentLayout::kChannelsLast) names.push_back(name);
  }
  return names;
}

}  // namespace

double most_work() {
  // A reference of one operation keeps several doubles for each element, in two processes.
  constexpr double kBytesForEachUnit = 96;
  return static_cast<double>(usable_memory_bytes()) / kBytesForEachUnit;
}

ReferenceWorker::ReferenceWorker(std::unique_ptr<Session> session) : session_(std::move(session)) {
  const Json& welcome = session_->welcome();
  outline_ = {.name = welcome.at("name"),
              .only_dtypes = welcome.at("only_dtypes"),
              .kernel_may_fix_sizes = welcome.at("kernel_may_fix_sizes"),
              .notes = welcome.at("notes"),
              .files = welcome.at("files")};
  for (const Json& name : welcome.at("dtypes")) {
    outline_.dtypes.push_back(parse_dtype(name.get<std::string>()));
  }
}

ReferenceWorker::~ReferenceWorker() = default;

ReferenceWorker::Typed& ReferenceWorker::typed(DType dtype) {
  if (const auto known = typed_.find(dtype); known != typed_.end()) return known->second;
  const WorkerReply reply = session_->ask({{"task", "sizes"}, {"dtype", name_of(dtype)}});
  if (reply.status != "ok") {
    throw Error("{}", reply.status == "invalid" ? reply.message : rejection_text(reply));
  }
  outline_.notes = reply.body.at("notes");
  Typed typed{.given = reply.body.at("given")};
  for (const Json& size : reply.body.at("sizes")) {
    typed.sizes.push_back({size.at("name"), size.at("usual"), size.at("allowed")});
  }
  return typed_[dtype] = std::move(typed);
}

CallSurvey ReferenceWorker::survey(DType dtype, const NamedTexts& sizes, double budget) {
  using enum CallSurvey::Status;
  auto known = surveys_.find({dtype, sizes});
  if (known == surveys_.end() ||
      (known->second.status == kOverBudget && known->second.work < budget)) {
    const WorkerReply reply = session_->ask(
        {{"task", "survey"}, {"dtype", name_of(dtype)}, {"sizes", sizes}, {"budget", budget}});
    known = surveys_.insert_or_assign({dtype, sizes}, survey_from(reply, budget)).first;
  }
  if (known->second.work > budget) return {.status = kOverBudget, .work = budget};
  return known->second;
}

std::shared_ptr<const TracedCall> ReferenceWorker::trace(const CallRecipe& recipe, uint64_t seed,
                                                         const std::string& contract) {
  constexpr double kLeastBudget = 4e6;
  const CallSurvey usual = survey(recipe.dtype, recipe.sizes, most_work());
  if (usual.status == CallSurvey::Status::kOverBudget) {
    throw Unsupported("judging a call of these sizes needs more memory than there is");
  }
  if (!usual.accepted()) throw Unsupported("the reference rejects the call\n{}", usual.rejection);
  bool must_stay_finite = false;
  for (const auto& [name, pattern] : recipe.data) {
    pattern_phrase(pattern);  // throws for an unknown one
    must_stay_finite |= is_signed(usual, name) && leaves_range(pattern);
  }
  // Other data may make more work, as longer sequences do.
  const double budget = std::max(kLeastBudget, 8 * usual.work);
  WorkerReply reply = session_->ask({{"task", "make"},
                                     {"dtype", name_of(recipe.dtype)},
                                     {"sizes", recipe.sizes},
                                     {"budget", budget},
                                     {"seed", (seed + recipe.salt) >> 1 ^ recipe.salt},
                                     {"repeated", repeats_of(recipe)},
                                     {"channels_last", channels_last_in(recipe)},
                                     {"dead", recipe.dead},
                                     {"must_stay_finite", must_stay_finite},
                                     {"contract", contract}});
  reply = supply_draws(*session_, std::move(reply), recipe, usual, seed);
  if (reply.status == "untraceable" && !recipe.data.empty()) {
    throw Unsupported("with this data the reference gives no limits\n{}", reply.message);
  }
  if (reply.status == "invalid" || reply.status == "untraceable") throw Error("{}", reply.message);
  if (reply.status == "over_budget") throw Unsupported("with this data the call is too much work");
  if (reply.status == "out_of_range") {
    throw Unsupported("this data makes no valid call\n{}", reply.message);
  }
  if (reply.status == "rejected") {
    throw Unsupported("the reference rejects the call\n{}", rejection_text(reply));
  }
  if (reply.status != "ok") throw Error("{}", rejection_text(reply));
  for (const Json& name : reply.body.at("dead")) {
    with_dead_elements_.insert(name.get<std::string>());
  }
  return fetch_call(*session_, reply.body);
}

std::string ReferenceWorker::excuse_for_raising(const CallRecipe& recipe) {
  if (!recipe.layouts.empty()) return "the kernel refuses the layout";
  if (!outline_.kernel_may_fix_sizes) return "";
  const auto is_here = [&](const NamedTexts& point) {
    return std::ranges::includes(point, recipe.sizes);
  };
  const bool given = std::ranges::any_of(typed(recipe.dtype).given, is_here);
  return given ? "" : "the kernel refuses sizes other than the problem's own";
}

MadeCase ReferenceWorker::make(const Case& test, uint64_t seed, const Contract& contract) {
  const CallRecipe& recipe = *test.recipe;
  CallRecipe values = recipe;
  values.layouts.clear();
  const std::string limits = traced_contract_json(contract, recipe.dtype, outline_.name);
  std::string key = fmt::format("{} {} {} {} {}", values.text(), repeats_of(recipe).dump(),
                                join(channels_last_in(recipe), ","), seed, limits);
  if (key != last_key_) {
    last_key_.clear();
    last_.reset();
    last_ = trace(recipe, seed, limits);
    last_key_ = std::move(key);
  }
  Json description = Json::parse(last_->description);
  description["excuse"] = excuse_for_raising(recipe);
  description["excuses_shapes"] = recipe.layouts.empty();
  return made_case(test, recipe, last_, description.dump());
}

Operator problem_operator(const std::shared_ptr<ReferenceWorker>& worker) {
  const std::string name = worker->outline().name;
  const auto only_by_recipe = [name](const auto&...) -> Error {
    return Error("the cases of {} come from its `inputs`, and need a `recipe`", name);
  };
  return {
      .name = name,
      .family = "reference",
      .dtypes = worker->outline().dtypes,
      .infer = [=](const Signature&) -> TensorSpec { throw only_by_recipe(); },
      .reference = [=](const Call&, const Contract&) -> Reference { throw only_by_recipe(); },
      .rule = [](const Signature&) { return Rule::rounded_once(); },
      .kernel = [name](const Launch&) { throw Unsupported("{} needs --kernel", name); },
      .traits = {.costly_reference = true},
      .maker = worker,
  };
}

}  // namespace optest
