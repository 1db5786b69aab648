#include "optest/backend/factory.h"

#include "optest/backend/files_backend.h"
#include "optest/backend/npu_backend.h"
#include "optest/backend/python.h"
#include "optest/backend/python_host.h"
#include "optest/backend/worker_backend.h"

namespace optest {
namespace {

enum class Kind : uint8_t { kNpu, kPython, kTorch, kPlugin, kFiles, kKernel };
constexpr Names<Kind, 6> kKindNames{"backend",
                                    {"npu", "python", "torch", "plugin", "files", "kernel"}};
constexpr Names<Kind, 6> kExamples{"",
                                   {"", "python:kernels.py", "torch:cpu", "plugin:libkernels.so",
                                    "files:DIR", "kernel:kernel.py"}};

// Beside this program; or, for a program that only links the library, where it was built or
// installed.
std::string plugin_worker() {
  std::error_code ignored;
  const Path own_folder = std::filesystem::read_symlink("/proc/self/exe", ignored).parent_path();
  for (const Path& folder :
       {own_folder, Path(OPTEST_INSTALLED_PROGRAMS), Path(OPTEST_BUILT_PROGRAMS)}) {
    if (std::filesystem::exists(folder / "optest-plugin-worker", ignored)) {
      return folder / "optest-plugin-worker";
    }
  }
  return "optest-plugin-worker";
}

}  // namespace

std::unique_ptr<Backend> make_backend(const std::string& spec, const BackendOptions& options) {
  const size_t colon = spec.find(':');
  if (colon == std::string::npos && (spec.ends_with(".py") || spec.ends_with(".so"))) {
    throw Error("a backend starts with its kind: {}:{}",
                spec.ends_with(".py") ? "python" : "plugin", spec);
  }
  const Kind kind = kKindNames.parse(spec.substr(0, colon));
  const std::string argument = colon == std::string::npos ? "" : spec.substr(colon + 1);
  if (kind == Kind::kNpu) {
    return std::make_unique<NpuBackend>(
        load_chip(argument.empty() ? built_in_chips().front() : argument), options.tracing);
  }
  if (argument.empty()) {
    throw Error("the backend {} needs an argument, as in {}", spec, kExamples[kind]);
  }
  if (kind == Kind::kFiles) return std::make_unique<FilesBackend>(argument);
  if (kind == Kind::kKernel) return make_kernel_backend(argument, options);
  if (kind == Kind::kTorch) {
    return std::make_unique<WorkerBackend>(spec, start_python("torch", argument, options));
  }

  map_file(argument);  // for the plain reason, if it can't be opened
  if (kind == Kind::kPython) {
    return std::make_unique<WorkerBackend>(spec, start_python("kernels", argument, options),
                                           argument);
  }
  const Json greeting = {{"library", std::filesystem::absolute(argument).string()},
                         {"device", options.device.value_or(-1)},
                         {"local_rank", options.local_rank.value_or(-1)}};
  return std::make_unique<WorkerBackend>(
      spec,
      std::make_unique<Session>(std::vector{plugin_worker()}, greeting, options.timeout_seconds),
      argument);
}

}  // namespace optest
