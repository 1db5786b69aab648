#include "optest/problem/traced_call.h"

#include <algorithm>

#include "optest/problem/argument_layouts.h"

namespace optest {
namespace {

Operator operator_of(const Operator& problem, DType dtype,
                     const std::shared_ptr<const TracedCall>& call) {
  Operator op{.name = problem.name,
              .family = problem.family,
              .dtypes = {dtype},
              .kernel = problem.kernel,
              .traits = problem.traits,
              .maker = problem.maker};
  for (const TracedCall::Input& input : call->inputs) {
    const DType own = input.values.dtype();
    op.inputs.push_back({.name = input.name, .dtypes = own == dtype ? DTypes() : DTypes{own}});
  }
  for (const TracedCall::Output& output : call->outputs) {
    const TracedOutput* traced = &output.traced;
    op.outputs.push_back(
        {.name = output.name,
         .infer = [traced](const Signature&) { return traced->spec(); },
         // It keeps `call` alive for the others.
         .reference = [call, traced](const Call&,
                                     const Contract&) { return traced_reference(*traced); },
         .rule = [traced](const Signature&) { return traced_rule(*traced); },
         .optional = output.optional,
         .writes = output.writes});
  }
  if (op.inputs.empty()) op.dtypes = {call->outputs.front().traced.dtype};
  return op;
}

Placement placement_in(const CallRecipe& recipe, const TracedCall::Input& input, size_t position) {
  const Dims& shape = input.values.shape();
  if (const auto named = recipe.layouts.find(input.name); named != recipe.layouts.end()) {
    const ArgumentLayout layout = kArgumentLayoutNames.parse(named->second);
    // The worker has applied a layout that repeats.
    if (repeated_axes(layout) == 0 && suits(layout, shape)) {
      return placement_of(layout, shape, position);
    }
  }
  return input.strides == dense_strides(shape) ? Placement() : Placement{.strides = input.strides};
}

}  // namespace

TracedCall traced_outputs_from(const Json& message,
                               const std::function<Tensor(const Json&)>& tensor_for) {
  TracedCall call{.notes = message.at("notes")};
  for (const Json& entry : message.at("outputs")) {
    TracedCall::Output output{.name = entry.at("name"),
                              .traced = {parse_dtype(entry.at("dtype").get<std::string>())},
                              .optional = entry.value("optional", false)};
    if (entry.contains("writes")) output.writes = entry["writes"].get<size_t>();
    for (const Json& array : entry.at("arrays")) {
      output.traced.arrays[array.at("name")] = tensor_for(array);
    }
    call.outputs.push_back(std::move(output));
  }
  return call;
}

Tensor allocate_described(Session& session, const Json& entry) {
  return session.allocate({parse_dtype(entry.at("dtype").get<std::string>()), entry.at("shape")});
}

void fetch_tensors(Session& session, const std::vector<Tensor>& tensors) {
  session.tensors().clear();
  Json message = {{"task", "fetch"}, {"tensors", Json::array()}};
  for (const Tensor& tensor : tensors) message["tensors"].push_back(session.share(tensor));
  const WorkerReply reply = session.ask(std::move(message));
  if (reply.status != "ok") throw Error("while fetching the limits, {}", reply.text());
  for (const Tensor& tensor : tensors) session.tensors().fetch(*tensor.storage());
  session.tensors().clear();
}

MadeCase made_case(const Case& test, const CallRecipe& recipe,
                   const std::shared_ptr<const TracedCall>& call, std::string description) {
  const auto made =
      std::make_shared<MadeCall>(MadeCall{.op = operator_of(*test.op, recipe.dtype, call),
                                          .description = std::move(description),
                                          .notes = call->notes});
  made->add_checks = [call, name = test.op->name](size_t index, const Tensor& output,
                                                  const Contract& contract, Verdict& verdict) {
    const TracedOutput& traced = call->outputs[index].traced;
    add_traced_checks(traced, output, traced_limit(traced, contract, name), verdict);
  };
  Case ordinary = test;
  ordinary.inputs.clear();
  ordinary.attributes.clear();
  ordinary.op = &made->op;
  for (const TracedCall::Input& input : call->inputs) {
    ordinary.inputs.push_back({.spec = input.values.spec(),
                               .placement = placement_in(recipe, input, ordinary.inputs.size()),
                               .stored = {.tensor = input.values}});
  }
  return {std::move(ordinary), made};
}

}  // namespace optest
