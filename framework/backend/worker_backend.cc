#include "optest/backend/worker_backend.h"

#include <algorithm>

#include "optest/backend/near_misses.h"
#include "optest/op/made_call.h"
#include "optest/op/operator.h"
#include "optest/op/registry.h"

namespace optest {
namespace {

Json tiling_json(const npu::Tiling& tiling) {
  Dims tile = tiling.tile;
  if (const auto& cube = tiling.cube) {
    tile = {cube->m.l0, cube->m.l1, cube->k.l0, cube->k.l1, cube->n.l0, cube->n.l1};
  }
  return {
      {"view", tiling.view}, {"tile", tile}, {"cores", tiling.cores}, {"split_k", tiling.split_k}};
}

Json describe_request(Session& session, const Request& request) {
  Json message = session.describe(request.call);
  for (const size_t i : request.call.signature.present_outputs()) {
    message["outputs"][i].update(session.share(request.output_at(i)));
  }
  message["tiling"] = tiling_json(request.tiling);
  message["in_place"] = request.in_place;
  message["illegal"] = request.illegal;
  message["poison"] = static_cast<int>(request.poison);
  if (request.call.made) message["call"] = request.call.made->description;
  return message;
}

void read_notes(const WorkerReply& reply, std::vector<std::string>& notes) {
  for (const Json& note : reply.body.value("notes", Json::array())) {
    if (note.is_string() && std::ranges::count(notes, note.get<std::string>()) == 0) {
      notes.push_back(note);
    }
  }
}

std::vector<std::string> texts_at(const Json& object, const char* key) {
  std::vector<std::string> texts;
  if (!object.contains(key)) return texts;
  for (const Json& entry : object[key]) {
    if (entry.is_string()) texts.push_back(entry);
  }
  return texts;
}

KernelRun::Status failure_named(const std::string& status) {
  using enum KernelRun::Status;
  if (status == "raised") return kRaised;
  if (status == "crashed") return kCrashed;
  if (status == "stray") return kStrayWrite;
  return status == "hung" ? kHung : kFailed;
}

// A reply may hold anything, so only the index of an output that exists is believed.
void read_output_indices(const WorkerReply& reply, const Signature& signature, KernelRun& outcome) {
  for (const size_t i : signature.present_outputs()) {
    if (reply.body.contains("output") && reply.body["output"] == i) outcome.faulty_output = i;
    if (i == 0 || !signature.op->outputs[i].optional) continue;
    for (const Json& omitted : reply.body.value("omitted", Json::array())) {
      if (omitted == i) outcome.omitted_outputs.push_back(i);
    }
  }
}

// A kernels file may be older than an operator, and use its name for something else.
void throw_if_invalid(const WorkerReply& reply, const Operator& op) {
  if (reply.status != "invalid") return;
  if (reply.says("misfit") && Registry::global().gives_way(op.name)) {
    throw Unsupported("{}", reply.message);
  }
  throw Error("{}", reply.message);
}

class WorkerStopwatch : public Stopwatch {
 public:
  WorkerStopwatch(Session& session, const Request& request) : session_(session) {
    Json message = describe_request(session, request);
    message["keep"] = true;
    message["cold_caches"] = request.cold_caches;
    const WorkerReply reply = ask(std::move(message));
    device_clock_ = reply.says("device_clock");
    on_host_ = !device_clock_ && !reply.says("off_host");
    cold_caches_ = reply.says("cold_caches");
  }
  WorkerStopwatch(const WorkerStopwatch&) = delete;
  WorkerStopwatch& operator=(const WorkerStopwatch&) = delete;
  ~WorkerStopwatch() override { session_.hold(false); }

  bool has_device_clock() const override { return device_clock_; }
  bool runs_on_host() const override { return on_host_; }
  bool has_cold_caches() const override { return cold_caches_; }

  std::vector<double> burst(int calls, int core) override {
    session_.hold(false);
    const WorkerReply reply = ask({{"again", calls}, {"core", core}});
    std::vector<double> seconds;
    for (const Json& entry : reply.body.value("times", Json::array())) {
      if (entry.is_number() && entry >= 0) seconds.push_back(entry.get<double>());
    }
    if (std::ssize(seconds) != calls) throw TimingFailure("a call gave no time, as others had");
    return seconds;
  }

 private:
  WorkerReply ask(Json message) {
    WorkerReply reply = session_.ask(std::move(message));
    if (reply.status != "ok") throw TimingFailure(reply.text());
    // A thread pool spins on after a call, and would take a core from whatever is timed next.
    session_.hold(true);
    return reply;
  }

  Session& session_;
  bool device_clock_ = false;
  bool on_host_ = true;
  bool cold_caches_ = false;
};

}  // namespace

bool WorkerBackend::offers(const Signature& signature, bool in_place) {
  Json message = describe_signature(signature);
  message["query"] = true;
  message["in_place"] = in_place;
  const WorkerReply reply = session_->ask(std::move(message));
  throw_if_invalid(reply, *signature.op);
  return reply.status != "unsupported";
}

std::vector<std::string> WorkerBackend::doubts() const {
  return near_misses(session_->welcome().value("functions", Json::object()));
}

DeviceFacts WorkerBackend::device_facts() const {
  const Json& device = session_->device();
  const std::vector<std::string> names = texts_at(device, "name");
  return {names.empty() ? "" : names.front(), texts_at(device, "libraries"),
          texts_at(device, "settings")};
}

// Where the device itself is under test, a result from the CPU says nothing, and is skipped.
WorkerReply WorkerBackend::ask_to_run(const Request& request) {
  const std::string& op = request.call.signature.op->name;
  if (fallbacks_.needs_new_worker(op)) restart();
  WorkerReply reply = session_->ask(describe_request(*session_, request));
  fallbacks_.read(op, reply.printed);
  const std::optional<std::string> fallback = fallbacks_.remark_on(op);
  const bool ended_well = reply.status == "ok" || reply.status == "raised";
  if (fallback && ended_well && name_.starts_with("torch:")) throw Unsupported("{}", *fallback);
  return reply;
}

KernelRun WorkerBackend::run(const Request& request) {
  const Call& call = request.call;
  const WorkerReply reply = ask_to_run(request);
  if (reply.status == "unsupported") throw Unsupported("{}", reply.message);
  throw_if_invalid(reply, *call.signature.op);

  KernelRun outcome{.message = reply.text(), .checks = {"isolation", "inputs_unchanged"}};
  outcome.wrote_output_itself = reply.says("wrote_output");
  read_output_indices(reply, call.signature, outcome);
  if (call.made) read_notes(reply, call.made->notes);
  if (const auto remark = fallbacks_.remark_on(call.signature.op->name)) {
    outcome.notes.push_back(*remark);
  }
  if (reply.says("had_workspace")) outcome.checks.emplace_back("poisoned_workspace");
  if (reply.status != "ok") {
    outcome.status = failure_named(reply.status);
    return outcome;
  }
  if (reply.body.contains("seconds") && reply.body["seconds"].is_number()) {
    outcome.device_seconds = reply.body["seconds"].get<double>();
  }
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Tensor& input = call.inputs[i];
    if (input.present() && input.storage() != request.output.storage() &&
        !call.signature.op->output_writing(i) &&
        session_->tensors().was_changed(*input.storage())) {
      outcome.status = KernelRun::Status::kChangedInput;
      outcome.message = fmt::format("the kernel changed its input {}, or the bytes around it\n{}",
                                    call.signature.op->input_name(i), outcome.message);
    }
  }
  for (const size_t i : call.signature.present_outputs()) {
    session_->tensors().fetch(*request.output_at(i).storage());
  }
  return outcome;
}

std::unique_ptr<Stopwatch> WorkerBackend::stopwatch(const Request& request) {
  return std::make_unique<WorkerStopwatch>(*session_, request);
}

}  // namespace optest
