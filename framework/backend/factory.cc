#include "optest/backend/factory.h"

#include "optest/backend/npu_backend.h"
#include "optest/base/text.h"

namespace optest {

std::unique_ptr<Backend> make_backend(const std::string& spec, const BackendOptions& options) {
  const size_t colon = spec.find(':');
  const std::string kind = lowercase(spec.substr(0, colon));
  const std::string argument = colon == std::string::npos ? "" : spec.substr(colon + 1);
  if (kind == "npu") {
    return std::make_unique<NpuBackend>(
        load_chip(argument.empty() ? built_in_chips().front() : argument), options.tracing);
  }
  throw Error("{}", unknown_name("backend", kind, {"npu"}));
}

}  // namespace optest
