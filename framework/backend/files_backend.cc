#include "optest/backend/files_backend.h"

#include <map>
#include <utility>

#include "optest/backend/exchange_folder.h"
#include "optest/io/stated_type.h"
#include "optest/op/stored_names.h"

namespace optest {

FilesBackend::FilesBackend(Path root) : root_(std::move(root)) {
  if (!std::filesystem::is_directory(root_)) {
    throw Error("{}: is no folder; `run-op-test export PATH --to {}` writes it", root_.string(),
                root_.string());
  }
}

KernelRun FilesBackend::run(const Request& request) {
  if (request.illegal) throw Unsupported("a file can't show that a call was refused");
  const ExchangeFolder folder(root_, request.case_name);
  const Signature& signature = request.call.signature;
  const Operator& op = *signature.op;
  KernelRun outcome{.wrote_output_itself = false};
  std::map<size_t, Tensor> loaded;
  for (const size_t i : signature.present_outputs()) {
    const auto failed = [&](std::string message) {
      outcome.status = KernelRun::Status::kFailed;
      outcome.message = std::move(message);
      outcome.faulty_output = i;
      return outcome;
    };
    const std::optional<Path> path = folder.find_output(stored_name(op, i));
    if (!path && i > 0 && op.outputs[i].optional) {
      outcome.omitted_outputs.push_back(i);
      continue;
    }
    if (!path) {
      return failed(fmt::format("no {}.npy, .bin, .h5, .npz or .safetensors in {}",
                                stored_name(op, i), folder.path().string()));
    }
    if (const auto why = folder.staleness(request.call, *path)) {
      return failed(fmt::format("{}: {}", path->string(), *why));
    }
    const TensorSpec& spec = signature.output_at(i);
    TensorFile file{.path = *path};
    if (path->extension() == ".bin") file.raw = spec;
    const Tensor stored = expecting_type(file, spec.dtype).load().tensor;
    if (stored.spec() != spec) {
      throw Error("{}: holds {}, but the {} is {}", path->string(), stored.spec().text(),
                  output_phrase(op, i), spec.text());
    }
    loaded[i] = stored;
  }
  // Only now: a written argument is one of the inputs that the stamp was compared with.
  for (const auto& [i, stored] : loaded) request.output_at(i).assign(stored);
  return outcome;
}

}  // namespace optest
