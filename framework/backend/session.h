#pragma once

#include <memory>
#include <nlohmann/json.hpp>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "optest/backend/shared_tensors.h"
#include "optest/backend/worker.h"
#include "optest/op/call.h"

// Internal: the protocol that Python and plugin workers speak. Each message is a line of JSON.
//
// The first is a greeting, which says what to load. A call then holds `op`, `attributes`, `inputs`
// and `outputs`. A tensor has its `name`, `dtype`, `shape` and `strides`; the bytes of the arena
// from `begin` to `end` hold it with its guards, and its first element is `offset` elements past
// `begin`. An absent output is null, and `declared_outputs` says of each whether it is `optional`.
// A written argument has `writes`, the index of the input at the same place. A message with
// `query` has no places, and asks only whether such a call is offered.
//
// A call with `keep` is about to be timed. Each message with `again` then repeats it that many
// times, starting out on `core`, and the reply lists the seconds of each in `times`. With
// `cold_caches` beside `keep`, the reply says the same if it will clear them before each call.
//
// A reply has a `status` and may have a `message`. The status is "ok", "unsupported", "raised" (the
// kernel reported an error), "stray" (it wrote outside its workspace), "failed" (it broke another
// rule), "crashed" (it left its device unusable), or "invalid" (the fault is the user's). Any reply
// may describe the `device`, by its `name`, `libraries` and `settings`. `output` is the index of
// the output that a failure is about, and `omitted` lists optional ones that the kernel does not
// give. A reply with `restart`, which is never "ok", asks for a new worker for the next call. An
// "invalid" one with `misfit` says that the kernel's parameters don't fit the operator.

namespace optest {

using Json = nlohmann::json;

struct WorkerReply {
  std::string status;  // or, where there was no reply, "crashed" or "hung"
  std::string message;
  std::string printed;
  Json body;

  // The message, and under it whatever was printed.
  std::string text() const;
  // Whether the body has this key, and it is true.
  bool says(const char* key) const { return body.contains(key) && body[key] == true; }
};

// Nothing if the bytes, which may be any, are no reply.
std::optional<WorkerReply> parse_reply(std::string_view bytes);

class Session {
 public:
  // Throws Error if the worker can't be started, or can't load what the greeting names.
  Session(std::vector<std::string> command, const Json& greeting, double timeout_seconds);

  const Json& welcome() const { return welcome_; }
  // The latest description that a worker gave, which may be any JSON.
  const Json& device() const { return device_; }

  SharedTensors& tensors() { return tensors_; }

  // Starts a message, and shares the call's inputs.
  Json describe(const Call& call);
  // A dense tensor for the worker to fill.
  Tensor allocate(const TensorSpec& spec);
  // Shares the tensor's whole storage, so that its guards go with it.
  Json share(const Tensor& tensor);
  // Starts another worker first, if the last one is gone.
  WorkerReply ask(Json message);
  void stop() {
    tensors_.clear();
    tensors_.arena().release_unused();
    worker_.reset();
  }
  void hold(bool still) const {
    if (worker_) worker_->hold(still);
  }

 private:
  void start();
  void abandon_worker();
  WorkerReply exchange(const std::string& line, double timeout_seconds);

  std::vector<std::string> command_;
  std::string greeting_;
  double timeout_seconds_;
  SharedTensors tensors_;
  std::unique_ptr<Worker> worker_;
  Json welcome_;
  Json device_;
};

// The parts of a call that need no data: `op`, `attributes`, and the tensors without their places.
Json describe_signature(const Signature& signature);

}  // namespace optest
