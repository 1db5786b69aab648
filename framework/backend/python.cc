#include "optest/backend/python.h"

#include <cstdlib>

namespace optest {
namespace {

// Reads the greeting, and imports the package from the sources in it.
constexpr const char* kBootstrap = R"(
import importlib.util, json, sys
channel = open(3, "rb")
greeting = json.loads(channel.readline())
class Embedded:
    def find_spec(self, name, path=None, target=None):
        if name in greeting["sources"]:
            is_package = any(other.startswith(name + ".") for other in greeting["sources"])
            return importlib.util.spec_from_loader(name, self, is_package=is_package)
    def create_module(self, spec):
        return None
    def exec_module(self, module):
        name = module.__name__
        exec(compile(greeting["sources"][name], "<" + name + ">", "exec"), module.__dict__)
sys.meta_path.insert(0, Embedded())
sys.path[:] = [entry for entry in sys.path if entry]
)";

}  // namespace

std::string python_bootstrap(std::string_view module) {
  return fmt::format("{}from {} import serve\nserve(channel, greeting)\n", kBootstrap, module);
}

Json python_sources() {
  return {
#include "python_package.inc"
  };
}

std::string python_interpreter(const BackendOptions& options) {
  const char* from_environment = std::getenv("OPTEST_PYTHON");
  const bool set = from_environment != nullptr && *from_environment != '\0';
  return options.python.value_or(set ? from_environment : "python3");
}

std::unique_ptr<Session> start_python(const std::string& task, const std::string& argument,
                                      const BackendOptions& options) {
  const std::string interpreter = python_interpreter(options);
  const Json greeting = {{"task", task},
                         {"argument", argument},
                         {"device", options.device.value_or(-1)},
                         {"local_rank", options.local_rank.value_or(-1)},
                         {"sources", python_sources()}};
  try {
    return std::make_unique<Session>(std::vector<std::string>{interpreter, "-X", "utf8", "-u", "-c",
                                                              python_bootstrap("optest._worker")},
                                     greeting, options.timeout_seconds);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(interpreter) == std::string_view::npos) throw;
    throw Error(
        "{}\n--python or $OPTEST_PYTHON chooses the interpreter, which needs Python 3.9 and NumPy",
        error.what());
  }
}

}  // namespace optest
