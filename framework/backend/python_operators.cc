#include "optest/backend/python_operators.h"

#include <array>

#include "optest/backend/python.h"
#include "optest/op/registry.h"

namespace optest {
namespace {

// Python's names for the types of default values.
constexpr Names<AttributeKind, 3> kPlainKinds{"attribute type", {"bool", "int", "tuple"}};

AttributeSpec attribute_from(const Json& entry) {
  const std::string type = entry.at("type");
  AttributeSpec spec{
      .name = entry.at("name"), .kind = AttributeKind::kFloat, .default_text = entry.at("default")};
  if (type == "str") {
    spec.kind = AttributeKind::kChoice;
  } else if (type != "float") {
    spec.kind = kPlainKinds.parse(type);
  }
  return spec;
}

// Has the worker fill the tensors, under the names given.
void compute(Session& session, const char* task, const Call& call,
             const std::map<std::string, Tensor>& results) {
  Json message = session.describe(call);
  message["task"] = task;
  for (const auto& [name, tensor] : results) message[name] = session.share(tensor);
  const WorkerReply reply = session.ask(std::move(message));
  if (reply.status != "ok") {
    throw Error("the {} of {} failed: {}", task, call.signature.op->name, reply.text());
  }
  for (const auto& [name, tensor] : results) session.tensors().fetch(*tensor.storage());
}

Reference stored_reference(const Tensor& values, const Tensor& slack) {
  return flat_reference(
      values.shape(), [values, slack](int64_t begin, int64_t end, ReferenceSink& sink) {
        const auto* all_values = reinterpret_cast<const double*>(values.data());
        const auto* all_slack = reinterpret_cast<const double*>(slack.data());
        for (int64_t first = begin; first < end; first += kBlockSize) {
          const size_t count = std::min(kBlockSize, end - first);
          sink.expect({first, {all_values + first, count}, {all_slack + first, count}});
        }
      });
}

Operator operator_from(const Json& entry, const std::shared_ptr<Session>& session) {
  Operator op{
      .name = entry.at("name"),
      .family = "python",
      .dtypes = float_types(),
      .infer =
          [session](const Signature& signature) {
            Json message = describe_signature(signature);
            message["task"] = "shape";
            const WorkerReply reply = session->ask(std::move(message));
            if (reply.status == "raised") throw Refusal(Cause::kShape, "{}", reply.message);
            if (reply.status != "ok") {
              throw Error("the reference of {} failed: {}", signature.op->name, reply.text());
            }
            return TensorSpec{signature.data_type(), reply.body.at("shape").get<Dims>()};
          },
      .reference =
          [session](const Call& call, const Contract&) {
            const Tensor values = Tensor::empty(DType::kFloat64, call.output().shape);
            const Tensor slack = Tensor::empty(DType::kFloat64, call.output().shape);
            compute(*session, "reference", call, {{"output", values}, {"slack", slack}});
            return stored_reference(values, slack);
          },
      .rule = [](const Signature&) { return Rule::rounded_once(); },
      .kernel =
          [](const Launch& launch) {
            throw Unsupported("{} is defined in Python, and has no kernel for the NPU model",
                              launch.signature.op->name);
          },
      .baseline =
          [session](const Call& call, const Tensor& output) {
            compute(*session, "baseline", call, {{"output", output}});
          },
      .traits = {.costly_reference = true},
  };
  for (const Json& input : entry.at("inputs")) {
    op.inputs.push_back({.name = input.at("name"), .optional = input.at("optional")});
  }
  for (const Json& attribute : entry.at("attributes")) {
    op.attributes.push_back(attribute_from(attribute));
  }
  return op;
}

}  // namespace

void register_python_operators(const std::string& file, const BackendOptions& options) {
  const std::shared_ptr<Session> session = start_python("operators", file, options);
  for (const Json& entry : session->welcome().at("operators")) {
    Operator op = operator_from(entry, session);
    if (Registry::global().contains(op.name)) {
      if (Registry::global()[op.name].traits.costly_reference) {
        throw Error("{}: there is already an operator named {}", file, op.name);
      }
      // The user's own wins over one that is compiled in.
      Registry::global().give_way(op.name);
    }
    Registry::global().add(std::move(op));
  }
}

}  // namespace optest
