#include "optest/audit/aten_tracer.h"

#include <algorithm>

#include "optest/backend/python.h"
#include "optest/suite/aten_case.h"
#include "optest/suite/inputs.h"

namespace optest {
namespace {

// Users' text may be no UTF-8.
std::string text_of(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

// For tools/python/optest/_auditing/replay.py.
std::string description_of(const Case& test, const std::vector<std::string>& inputs,
                           bool built_in) {
  const Json description = {{"op", test.op->name},
                            {"attributes", test.attributes},
                            {"inputs", inputs},
                            {"built_in", built_in}};
  return text_of(description);
}

MadeCase made_of_built_in(const Case& test, BuiltInForm form) {
  const auto made = std::make_shared<MadeCall>();
  made->description = description_of(test, form.input_names, true);
  made->add_checks = [](const auto&...) {};
  return {std::move(form.test), made};
}

}  // namespace

DType data_type_of(const Case& test) {
  std::optional<DType> first;
  for (const CaseInput& input : test.inputs) {
    if (!input.spec) continue;
    if (is_float(input.spec->dtype)) return input.spec->dtype;
    first = first.value_or(input.spec->dtype);
  }
  const auto given = test.attributes.find("dtype");
  for (const DType dtype : first || given == test.attributes.end() ? DTypes() : known_types()) {
    if (given->second == fmt::format("\"torch.{}\"", name_of(dtype))) return dtype;
  }
  return first.value_or(DType::kFloat32);
}

MadeCase with_limits(const Case& test, TracedCall limits, std::string description) {
  for (const CaseInput& input : test.inputs) {
    const Tensor& values = input.stored.tensor;
    limits.inputs.push_back(
        {input.name, values, input.placement.layout_of(values.shape()).strides});
  }
  return made_case(test, {data_type_of(test)}, std::make_shared<TracedCall>(std::move(limits)),
                   std::move(description));
}

AtenTracer::AtenTracer(BackendOptions options) : options_(std::move(options)) {
  // --timeout is for kernels. The worker bounds the size of what it traces.
  constexpr double kTimeoutSeconds = 1800;
  options_.timeout_seconds = kTimeoutSeconds;
}

AtenTracer::~AtenTracer() = default;

TracedCall AtenTracer::trace(const Case& test, const Contract& contract) {
  if (!session_) session_ = start_python("aten", "", options_);
  session_->tensors().clear();
  Json message = {{"task", "trace"},
                  {"op", test.op->name},
                  {"attributes", text_of(test.attributes)},
                  {"inputs", Json::array()},
                  {"contract", traced_contract_json(contract, data_type_of(test), test.op->name)}};
  for (const CaseInput& input : test.inputs) {
    message["inputs"].push_back(session_->share(input.stored.tensor));
    message["inputs"].back()["name"] = input.name;
  }
  const WorkerReply reply = session_->ask(std::move(message));
  session_->tensors().clear();
  if (reply.status == "invalid") throw Error("{}", reply.message);
  if (reply.status == "unsupported") throw Unsupported("{}", reply.message);
  if (reply.status != "ok") throw Unsupported("while its limits were derived, {}", reply.text());
  if (reply.body.at("outputs").empty()) throw Unsupported("it gives no tensor");

  std::vector<Tensor> arrays;
  TracedCall limits = traced_outputs_from(reply.body, [&](const Json& spec) {
    return arrays.emplace_back(allocate_described(*session_, spec));
  });
  fetch_tensors(*session_, arrays);
  return limits;
}

MadeCase AtenTracer::make(const Case& test, uint64_t seed, const Contract& contract) {
  if (std::optional<BuiltInForm> form = built_in_form(test); form && form->has_every_output) {
    return made_of_built_in(test, std::move(*form));
  }
  // The values are drawn in their own layouts, where a stride of 0 makes some of them equal.
  const std::vector<Tensor> inputs =
      make_inputs(test, {.inputs = test.input_specs()}, seed, /*legal=*/false);
  Case stored = test;
  std::vector<std::string> names;
  for (size_t i = 0; i < inputs.size(); ++i) {
    stored.inputs[i].stored = {.tensor = inputs[i].clone()};
    names.push_back(test.inputs[i].name);
  }
  return with_limits(stored, trace(stored, contract), description_of(test, names, false));
}

}  // namespace optest
