#include "optest/backend/session.h"

#include "optest/base/text.h"
#include "optest/op/operator.h"

namespace optest {
namespace {

// Importing a framework, or compiling kernels, may take far longer than any call.
double start_seconds(double timeout_seconds) {
  return std::max(timeout_seconds, std::min(300.0, 10 + 10 * timeout_seconds));
}

Json integer_json(const Number& number) {
  return number.real() < 0 ? Json(number.bits()) : Json(static_cast<uint64_t>(number.bits()));
}

// One key, which names the kind of value. A real goes as text, as JSON has no NaN.
Json value_json(const AttributeValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return {{"bool", *flag}};
  if (const auto* text = std::get_if<std::string>(&value)) return {{"text", *text}};
  if (const auto* dtype = std::get_if<DType>(&value)) return {{"dtype", name_of(*dtype)}};
  if (const auto* number = std::get_if<Number>(&value)) {
    return number->is_integer() ? Json{{"int", integer_json(*number)}}
                                : Json{{"real", number->text()}};
  }
  const auto* numbers = std::get_if<std::vector<Number>>(&value);
  if (numbers == nullptr) return {{"none", nullptr}};
  Json list = Json::array();
  for (const Number& number : *numbers) list.push_back(integer_json(number));
  return {{"ints", list}};
}

// "required", "default" or "changed": what it means for a kernel that doesn't take the attribute.
const char* standing(const AttributeSpec& spec, const Signature& signature, const Json& value) {
  if (spec.required()) return "required";
  try {
    const std::string usual =
        spec.default_text ? *spec.default_text : spec.derive_default(signature);
    const Json fallback = value_json(spec.parse(usual));
    if (fallback == value) return "default";
    // axis=1 of a matrix is axis=-1.
    const bool axes = spec.name == "axis" && value.contains("int") && fallback.contains("int") &&
                      signature.has_input(0);
    const auto position = [&](const Json& axis) {
      return normalise_axis(axis.at("int"), signature.input(0).rank());
    };
    return axes && position(value) == position(fallback) ? "default" : "changed";
  } catch (const Refusal&) {
    return "changed";
  }
}

Json tensor_json(const Tensor& tensor, int64_t begin) {
  // Field by field, since a braced list builds each pair as an array first.
  Json json;
  json["dtype"] = name_of(tensor.dtype());
  json["shape"] = tensor.shape();
  json["strides"] = tensor.layout().strides;
  json["offset"] = tensor.layout().offset;
  json["begin"] = begin;
  json["end"] = begin + tensor.storage()->size();
  return json;
}

// Users' text may be no UTF-8.
std::string to_line(const Json& message) {
  return message.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

std::string WorkerReply::text() const {
  if (trim(printed).empty()) return message;
  return fmt::format("{}{}it printed:\n{}", message, message.empty() ? "" : "\n", trim(printed));
}

std::optional<WorkerReply> parse_reply(std::string_view bytes) {
  // Copying or comparing JSON recurses, so a deep reply would overflow the stack.
  constexpr int kMaxDepth = 16;
  bool shallow = true;
  const auto watch_depth = [&](int depth, Json::parse_event_t, Json&) {
    shallow = shallow && depth <= kMaxDepth;
    return shallow;
  };
  Json body = Json::parse(bytes, watch_depth, false);
  if (!shallow || !body.is_object()) return std::nullopt;
  const auto text = [&](const char* key) {
    return body.contains(key) && body[key].is_string() ? body[key].get<std::string>() : "";
  };
  if (text("status").empty()) return std::nullopt;
  return WorkerReply{text("status"), text("message"), "", std::move(body)};
}

Json describe_signature(const Signature& signature) {
  const Operator& op = *signature.op;
  Json message = {{"op", op.name}, {"attributes", Json::array()}, {"inputs", Json::array()}};
  for (const AttributeSpec& spec : op.attributes) {
    const Json value = value_json(signature.attributes[spec.name]);
    message["attributes"].push_back(
        {{"name", spec.name}, {"value", value}, {"standing", standing(spec, signature, value)}});
  }
  for (size_t i = 0; i < signature.inputs.size(); ++i) {
    Json input = {{"name", op.input_name(i)},
                  {"optional", op.parameter(i).optional},
                  {"variadic", op.parameter(i).variadic}};
    if (signature.has_input(i)) {
      input["dtype"] = name_of(signature.input(i).dtype);
      input["shape"] = signature.input(i).shape;
    }
    message["inputs"].push_back(std::move(input));
  }
  for (size_t i = 0; i < op.output_count(); ++i) {
    Json output = {{"name", op.output_name(i)}, {"optional", i > 0 && op.outputs[i].optional}};
    if (const std::optional<size_t> input = op.input_written_by(i)) output["writes"] = *input;
    message["declared_outputs"].push_back(output);
    if (signature.has_output(i)) {
      output["dtype"] = name_of(signature.output_at(i).dtype);
      output["shape"] = signature.output_at(i).shape;
    }
    message["outputs"].push_back(signature.has_output(i) ? std::move(output) : Json());
  }
  return message;
}

Session::Session(std::vector<std::string> command, const Json& greeting, double timeout_seconds)
    : command_(std::move(command)),
      greeting_(to_line(greeting)),
      timeout_seconds_(timeout_seconds) {
  start();
}

void Session::start() {
  worker_ = std::make_unique<Worker>(command_, tensors_.arena().descriptor());
  const WorkerReply answer = exchange(greeting_, start_seconds(timeout_seconds_));
  if (answer.status != "ok") {
    worker_.reset();
    throw Error(
        "{}{}",
        answer.status != "invalid" ? command_.front() + " could not load the kernels: " : "",
        answer.text());
  }
  welcome_ = answer.body;
}

WorkerReply Session::exchange(const std::string& line, double timeout_seconds) {
  const Worker::Reply reply = worker_->exchange(line, timeout_seconds);
  if (std::optional<WorkerReply> answer = parse_reply(reply.line.value_or(""))) {
    answer->printed = reply.printed;
    if (answer->body.contains("device")) device_ = answer->body["device"];
    if (answer->says("restart")) abandon_worker();
    return std::move(*answer);
  }
  abandon_worker();
  return {reply.timed_out ? "hung" : "crashed",
          "the worker " + (reply.line ? "sent an unreadable reply" : reply.fate), reply.printed,
          Json::object()};
}

void Session::abandon_worker() {
  worker_.reset();
  tensors_.start_afresh();
}

Json Session::describe(const Call& call) {
  tensors_.clear();
  Json message = describe_signature(call.signature);
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Tensor& input = call.inputs[i];
    if (!input.present()) continue;
    message["inputs"][i].update(tensor_json(input, tensors_.share_and_watch(*input.storage())));
  }
  return message;
}

Tensor Session::allocate(const TensorSpec& spec) {
  // In whole words, as the worker views the bytes as the tensor's type.
  const int64_t bytes = (spec.size() * size_of(spec.dtype) / 8 + 1) * 8;
  return {tensors_.allocate(bytes), spec.dtype, Layout::dense(spec.shape)};
}

Json Session::share(const Tensor& tensor) {
  return tensor_json(tensor, tensors_.share(*tensor.storage()));
}

WorkerReply Session::ask(Json message) {
  if (!worker_) start();
  message["arena_bytes"] = tensors_.arena().size();
  return exchange(to_line(message), timeout_seconds_);
}

}  // namespace optest
