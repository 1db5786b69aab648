#include "optest/backend/python_host.h"

#include <fcntl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <filesystem>

#include "optest/backend/python.h"
#include "optest/backend/worker_backend.h"

namespace optest {
namespace {

// What Worker starts, and takes for the worker. The real one joins its process group, so that
// stopping or killing reaches both. It hands over its descriptors, and ends as the real one does.
constexpr const char* kStandIn = R"(
import _signal, _socket, os, resource, sys
host = _socket.socket(fileno=int(sys.argv[1]))
ending, theirs = os.pipe()
descriptors = b"".join(n.to_bytes(4, sys.byteorder) for n in (3, 4, 1, theirs))
host.sendmsg([b"%d" % os.getpid()], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, descriptors)])
os.close(3)
os.close(theirs)
code = int(os.read(ending, 16) or 1)
if code < 0:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if code != -_signal.SIGKILL:
        _signal.signal(-code, _signal.SIG_DFL)
    os.kill(os.getpid(), -code)
os._exit(code)
)";

// A copy that children inherit, above the numbers that Worker gives to others.
int inheritable(int descriptor) {
  const int copy = fcntl(descriptor, F_DUPFD, 20);
  if (copy < 0) throw Error("can't reach the Python host: {}", system_reason());
  close(descriptor);
  return copy;
}

// Keeps the host alive, from which a restart gets the next worker.
class HostedBackend : public WorkerBackend {
 public:
  HostedBackend(const std::string& kernel, std::shared_ptr<const PythonHost> host)
      : WorkerBackend("kernel:" + kernel, host->start_kernel(kernel), file_named_in(kernel)),
        host_(std::move(host)) {}

 private:
  std::shared_ptr<const PythonHost> host_;
};

}  // namespace

PythonHost::PythonHost(BackendOptions options, ProblemFiles problem, std::optional<int> socket)
    : options_(std::move(options)), problem_(std::move(problem)) {
  if (socket) {
    socket_ = inheritable(*socket);
    return;
  }
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error("can't start the Python host: {}", system_reason());
  }
  socket_ = inheritable(ends[0]);
  const int theirs = inheritable(ends[1]);
  process_ = start_python("host", fmt::format("{} {}", theirs, socket_), options_);
  close(theirs);
}

PythonHost::~PythonHost() { close(socket_); }

std::unique_ptr<Session> PythonHost::start_reference() const {
  return start_worker("reference", "");
}

std::unique_ptr<Session> PythonHost::start_kernel(const std::string& kernel) const {
  return start_worker("kernel", kernel);
}

std::unique_ptr<Session> PythonHost::start_worker(const char* task,
                                                  const std::string& kernel) const {
  const auto or_null = [](const std::string& text) { return text.empty() ? Json() : Json(text); };
  const Json greeting = {{"task", task},
                         {"kernel", kernel},
                         {"reference", problem_.reference},
                         {"inputs", or_null(problem_.inputs)},
                         {"workloads", or_null(problem_.workloads)},
                         {"backward", problem_.backward},
                         {"device", options_.device.value_or(-1)},
                         {"local_rank", options_.local_rank.value_or(-1)},
                         {"device_name", options_.device_name}};
  // --timeout is for the kernel. The reference's calls are bounded by their budget of work.
  const double timeout = kernel.empty()
                             ? std::max(options_.timeout_seconds, BackendOptions().timeout_seconds)
                             : options_.timeout_seconds;
  return std::make_unique<Session>(
      std::vector<std::string>{python_interpreter(options_), "-I", "-S", "-c", kStandIn,
                               std::to_string(socket_)},
      greeting, timeout);
}

std::string file_named_in(const std::string& text) {
  std::error_code ignored;
  return std::filesystem::exists(text, ignored) ? text : text.substr(0, text.rfind(':'));
}

std::unique_ptr<Backend> make_kernel_backend(const std::string& kernel,
                                             const BackendOptions& options) {
  return std::make_unique<HostedBackend>(
      kernel, options.host ? options.host : std::make_shared<PythonHost>(options, ProblemFiles()));
}

}  // namespace optest
