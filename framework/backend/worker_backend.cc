#include "optest/backend/worker_backend.h"

#include "optest/op/operator.h"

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

}  // namespace

bool WorkerBackend::offers(const Signature& signature, bool in_place) {
  Json message = describe_signature(signature);
  message["query"] = true;
  message["in_place"] = in_place;
  const Answer answer = session_->ask(std::move(message));
  if (answer.status == "invalid") throw Error("{}", answer.message);
  return answer.status != "unsupported";
}

Outcome WorkerBackend::run(const Request& request) {
  const Call& call = request.call;
  Json message = session_->describe(call);
  message["output"] = session_->share(request.output);
  message["tiling"] = tiling_json(request.tiling);
  message["in_place"] = request.in_place;
  message["illegal"] = request.illegal;
  message["poison"] = static_cast<int>(request.poison);
  const Answer answer = session_->ask(std::move(message));
  if (answer.status == "unsupported") throw Unsupported("{}", answer.message);
  if (answer.status == "invalid") throw Error("{}", answer.message);

  Outcome outcome{.message = answer.text(), .checks = {"isolation", "inputs_unchanged"}};
  const auto says = [&](const char* key) {
    return answer.body.contains(key) && answer.body[key] == true;
  };
  outcome.wrote_output_itself = says("wrote_output");
  if (says("had_workspace")) outcome.checks.emplace_back("poisoned_workspace");
  if (answer.status != "ok") {
    outcome.status =
        answer.status == "raised" ? Outcome::Status::kRaised : Outcome::Status::kFailed;
    return outcome;
  }
  if (answer.body.contains("seconds") && answer.body["seconds"].is_number()) {
    outcome.device_seconds = answer.body["seconds"].get<double>();
  }
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Tensor& input = call.inputs[i];
    if (input.present() && input.storage() != request.output.storage() &&
        session_->was_changed(input)) {
      outcome.status = Outcome::Status::kFailed;
      outcome.message = fmt::format("the kernel changed its input {}, or the bytes around it\n{}",
                                    call.signature.op->input_name(i), outcome.message);
    }
  }
  session_->fetch(request.output);
  return outcome;
}

}  // namespace optest
