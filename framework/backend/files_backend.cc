#include "optest/backend/files_backend.h"

#include <utility>

#include "optest/backend/exchange_folder.h"
#include "optest/io/tensor_file.h"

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
  const auto failed = [](std::string message) {
    return KernelRun{.status = KernelRun::Status::kFailed,
                     .message = std::move(message),
                     .wrote_output_itself = false};
  };
  const std::optional<Path> path = folder.find_output();
  if (!path) {
    return failed(fmt::format("no output.npy, .bin, .h5, .npz or .safetensors in {}",
                              folder.path().string()));
  }
  if (const auto why = folder.staleness(request.call, *path)) {
    return failed(fmt::format("{}: {}", path->string(), *why));
  }

  const TensorSpec& spec = request.call.output();
  TensorFile file{.path = *path, .dtype_hint = spec.dtype};
  if (path->extension() == ".bin") file.raw = spec;
  const Tensor stored = file.load().tensor;
  if (stored.spec() != spec) {
    throw Error("{}: holds {}, but the output is {}", path->string(), stored.spec().text(),
                spec.text());
  }
  request.output.assign(stored);
  return {.wrote_output_itself = false};
}

}  // namespace optest
