#include "optest/audit/call_stream.h"

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "optest/base/interrupt.h"
#include "optest/base/quoting.h"
#include "optest/suite/aten_case.h"

namespace optest {

Tensor RecordedCall::output(const std::string& name) const {
  const auto found = std::ranges::find(outputs, name, &std::pair<std::string, Tensor>::first);
  return found == outputs.end() ? Tensor() : found->second;
}

pb::ModelCall model_call_from(const Json& heading) {
  const auto text = [&](const char* key) { return printable(heading.at(key).get<std::string>()); };
  pb::ModelCall call;
  call.set_position(heading.at("position"));
  call.set_op(text("op"));
  call.set_inputs(text("inputs"));
  call.set_module(text("module"));
  call.set_line(text("line"));
  call.set_backward(heading.at("backward"));
  return call;
}

void CallStream::greet(const Json& greeting) const {
  const std::string line = greeting.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
  for (std::string_view unsent = line; !unsent.empty();) {
    const ssize_t sent = send(socket_, unsent.data(), unsent.size(), MSG_NOSIGNAL);
    if (sent < 0) return;  // `next` finds that the other side has gone
    unsent.remove_prefix(sent);
  }
}

void CallStream::close() {
  if (socket_ >= 0) ::close(std::exchange(socket_, -1));
}

size_t CallStream::receive(char* into, size_t most) const {
  constexpr int kPollMilliseconds = 100;
  pollfd watched{socket_, POLLIN, 0};
  while (poll(&watched, 1, kPollMilliseconds) <= 0) throw_if_interrupted();
  throw_if_interrupted();
  return std::max<ssize_t>(read(socket_, into, most), 0);
}

bool CallStream::read_bytes(char* into, size_t count) {
  size_t done = buffered_.copy(into, count);
  buffered_.erase(0, done);
  while (done < count) {
    const size_t received = receive(into + done, count - done);
    if (received == 0) return false;
    done += received;
  }
  return true;
}

std::optional<Json> CallStream::next() {
  size_t end = buffered_.find('\n');
  for (; end == std::string::npos; end = buffered_.find('\n')) {
    std::array<char, 4096> chunk;
    const size_t received = receive(chunk.data(), chunk.size());
    if (received == 0) return std::nullopt;
    buffered_.append(chunk.data(), received);
  }
  Json record = Json::parse(buffered_.substr(0, end));
  buffered_.erase(0, end + 1);
  return record;
}

std::optional<RecordedCall> CallStream::read_call(const Json& record) {
  bool whole = true;
  std::string unknown_type;
  const auto read_tensor = [&](const Json& spec) {
    const std::string name = spec.at("dtype");
    const DTypes types = known_types();
    const auto known = std::ranges::find(types, name, name_of);
    if (known == types.end()) unknown_type = name;
    // Of the types that PyTorch has and we lack, each takes one byte.
    Tensor tensor = Tensor::empty(known == types.end() ? DType::kUInt8 : *known, spec.at("shape"));
    whole = whole && read_bytes(reinterpret_cast<char*>(tensor.data()),
                                tensor.size() * size_of(tensor.dtype()));
    return tensor;
  };

  RecordedCall call{.place = model_call_from(record.at("call")),
                    .signature = record.at("signature"),
                    .device = record.at("device"),
                    .changed_input = record.at("changed")};
  call.test.op = &pytorch_operator(call.place.op());
  for (const auto& entry : record.at("attributes").items()) {
    call.test.attributes[entry.key()] = entry.value();
  }
  for (const Json& spec : record.at("inputs")) {
    const Tensor values = read_tensor(spec);
    const Dims strides = spec.at("strides");
    const bool dense = Layout{values.shape(), strides}.is_dense();
    call.test.inputs.push_back({.spec = values.spec(),
                                .placement = dense ? Placement() : Placement{.strides = strides},
                                .stored = {.tensor = values},
                                .name = spec.at("name")});
  }
  for (const Json& spec : record.at("outputs")) {
    call.outputs.emplace_back(spec.at("name"), read_tensor(spec));
  }
  if (record.contains("limits")) call.limits = traced_outputs_from(record["limits"], read_tensor);
  if (!whole) return std::nullopt;
  if (!unknown_type.empty()) throw Unsupported("it has a tensor of {}", unknown_type);
  return call;
}

}  // namespace optest
