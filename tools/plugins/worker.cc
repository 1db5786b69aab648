// optest-plugin-worker: loads a plugin, and serves the calls that backend/session.h describes.

#include "optest/backend/worker.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/mman.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <ctime>
#include <deque>
#include <nlohmann/json.hpp>
#include <utility>

#include "optest/backend/plugin.h"
#include "optest/base/error.h"
#include "optest/base/text.h"
#include "optest/tensor/dtype.h"
#include "optest/tensor/storage.h"

namespace optest {
namespace {

using Json = nlohmann::json;

constexpr DLTensor kAbsent{.device = {kDLCPU, 0}};

const OptestPlugin& load_plugin(const std::string& library) {
  void* handle = dlopen(library.c_str(), RTLD_NOW | RTLD_LOCAL);
  if (handle == nullptr) {
    throw Error("{}; a plugin is a shared library, built with -shared -fPIC", dlerror());
  }
  const auto* plugin = static_cast<const OptestPlugin*>(dlsym(handle, "optest_plugin"));
  if (plugin == nullptr) {
    throw Error("{}: has no symbol optest_plugin; include optest/backend/plugin.h and define it",
                library);
  }
  if (plugin->version != OPTEST_PLUGIN_VERSION) {
    throw Error(
        "{}: is for version {} of the plugin interface, and this release has {}; rebuild it with "
        "this plugin.h",
        library, plugin->version, OPTEST_PLUGIN_VERSION);
  }
  if (plugin->run == nullptr) throw Error("{}: its optest_plugin has no run function", library);
  return *plugin;
}

DLDataType dlpack_type(const std::string& name) {
  const DType dtype = parse_dtype(name);
  uint8_t code = is_signed(dtype) ? kDLInt : kDLUInt;
  if (is_float(dtype)) code = dtype == DType::kBFloat16 ? kDLBfloat : kDLFloat;
  if (dtype == DType::kBool) code = OPTEST_DL_BOOL;
  return {code, static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

// A message as an OptestCall, which points into both this and the message.
class UnpackedCall {
 public:
  UnpackedCall(const Json& message, std::byte* arena, int device) : arena_(arena) {
    for (const Json& input : message.at("inputs")) inputs_.push_back(tensor(input));
    for (const Json& entry : message.at("attributes")) {
      pointers_.push_back(&attributes_.emplace_back(attribute(entry)));
    }
    const Json& hints = message.at("tiling");
    tiling_ = {count(hints.at("view")), keep(hints.at("view")), count(hints.at("tile")),
               keep(hints.at("tile")),  hints.at("cores"),      hints.at("split_k")};
    call = {.op = text(message.at("op")),
            .input_count = count(message.at("inputs")),
            .inputs = inputs_.data(),
            .output = tensor(message.at("output")),
            .attribute_count = count(message.at("attributes")),
            .attributes = pointers_.data(),
            .tiling = &tiling_,
            .device = device,
            .device_seconds = -1};
  }

  OptestCall call{.output = kAbsent};

 private:
  static int32_t count(const Json& list) { return static_cast<int32_t>(list.size()); }
  static const char* text(const Json& value) { return value.get_ref<const std::string&>().c_str(); }
  int64_t* keep(const Json& list) {
    return lists_.emplace_back(list.get<std::vector<int64_t>>()).data();
  }

  DLTensor tensor(const Json& spec) {
    DLTensor result = kAbsent;
    if (!spec.contains("begin")) return result;
    result.dtype = dlpack_type(spec.at("dtype"));
    result.data = arena_ + spec.at("begin").get<int64_t>() +
                  spec.at("offset").get<int64_t>() * result.dtype.bits / 8;
    result.ndim = count(spec.at("shape"));
    result.shape = keep(spec.at("shape"));
    result.strides = keep(spec.at("strides"));
    return result;
  }

  OptestAttribute attribute(const Json& entry) {
    const std::string kind = entry.at("value").begin().key();
    const Json& value = entry.at("value").front();
    OptestAttribute result{.name = text(entry.at("name")), .is_none = kind == "none" ? 1 : 0};
    if (kind == "bool" || kind == "int" || kind == "ints") {
      const Json single = kind == "bool" ? Json(value == true ? 1 : 0) : value;
      const Json list = kind == "ints" ? value : Json::array({single});
      result.count = count(list);
      result.integers = keep(list);
      if (list.size() == 1) result.real = list.front();
    }
    if (kind == "real") result.real = parse_double(text(value));
    if (kind == "text" || kind == "dtype") result.text = text(value);
    if (kind == "dtype") result.dtype = dlpack_type(value);
    return result;
  }

  std::byte* arena_;
  std::deque<std::vector<int64_t>> lists_;
  std::vector<DLTensor> inputs_;
  std::deque<OptestAttribute> attributes_;
  std::vector<const OptestAttribute*> pointers_;
  OptestTiling tiling_{};
};

// The processor time of all threads but this one.
double seconds_of_other_threads() {
  const auto read = [](clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  };
  return -read(CLOCK_THREAD_CPUTIME_ID) + read(CLOCK_PROCESS_CPUTIME_ID);
}

// Moves this thread to that core, and leaves it free to move on.
void start_out_on(int core) {
  cpu_set_t allowed;
  if (core < 0 || core >= CPU_SETSIZE || sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
      !CPU_ISSET(core, &allowed)) {
    return;
  }
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(core, &one);
  sched_setaffinity(0, sizeof one, &one);
  sched_setaffinity(0, sizeof allowed, &allowed);
}

// One call, which can be made again to time it.
class Invocation {
 public:
  Invocation(const OptestPlugin& plugin, Json message, std::byte* arena, int device)
      : plugin_(plugin), message_(std::move(message)), unpacked_(message_, arena, device) {
    if (message_.contains("keep") && message_.at("in_place") == true) {
      const Json& output = message_.at("output");
      overwritten_ = arena + output.at("begin").get<int64_t>();
      pristine_.assign(overwritten_, arena + output.at("end").get<int64_t>());
    }
  }

  Json run() {
    constexpr int64_t kGuard = 256;
    OptestCall& call = unpacked_.call;
    call.workspace_bytes = plugin_.workspace_bytes != nullptr ? plugin_.workspace_bytes(&call) : 0;
    if (std::cmp_greater(call.workspace_bytes, physical_memory_bytes())) {
      return {{"status", "failed"},
              {"message",
               fmt::format("the plugin asks for {} bytes of workspace", call.workspace_bytes)}};
    }
    workspace_ = Storage::allocate(static_cast<int64_t>(call.workspace_bytes) + 2 * kGuard);
    const std::span bytes(workspace_->data(), workspace_->size());
    const auto poison = static_cast<std::byte>(message_.at("poison").get<int>());
    std::ranges::fill(bytes, poison);
    call.workspace = &bytes[kGuard];

    const int result = plugin_.run(&call);

    device_clock_ = call.device_seconds >= 0;
    Json reply = {{"status", "ok"},
                  {"wrote_output", true},
                  {"had_workspace", call.workspace_bytes > 0},
                  {"device_clock", device_clock_}};
    if (result != OPTEST_OK) {
      reply.update(complaint(result));
    } else if (std::ranges::count(bytes.first(kGuard), poison) +
                   std::ranges::count(bytes.last(kGuard), poison) !=
               2 * kGuard) {
      reply.update({{"status", "failed"}, {"message", "the kernel wrote outside its workspace"}});
    }
    if (device_clock_) reply["seconds"] = call.device_seconds;
    return reply;
  }

  Json again(int calls, int core) {
    // A kernel's own threads may be waiting on that core, so only one without any is moved.
    const double others = seconds_of_other_threads();
    if (others - std::exchange(other_threads_seconds_, others) < kIdleSeconds) start_out_on(core);
    OptestCall& call = unpacked_.call;
    std::vector<double> times(calls);
    for (double& seconds : times) {
      std::ranges::copy(pristine_, overwritten_);
      call.device_seconds = -1;
      const auto start = std::chrono::steady_clock::now();
      const int result = plugin_.run(&call);
      const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
      if (result != OPTEST_OK) return complaint(result);
      seconds = device_clock_ ? call.device_seconds : elapsed.count();
    }
    return {{"status", "ok"}, {"times", times}};
  }

 private:
  static constexpr double kIdleSeconds = 200e-6;

  Json complaint(int result) const {
    const OptestCall& call = unpacked_.call;
    std::string message(call.error, strnlen(call.error, sizeof call.error));
    const bool skips = result == OPTEST_UNSUPPORTED;
    if (message.empty()) {
      message = skips ? "the plugin does not support this call"
                      : fmt::format("the plugin returned {}", result);
    }
    return {{"status", skips ? "unsupported" : "raised"}, {"message", message}};
  }

  const OptestPlugin& plugin_;
  Json message_;
  UnpackedCall unpacked_;
  std::shared_ptr<Storage> workspace_;
  bool device_clock_ = false;
  double other_threads_seconds_ = seconds_of_other_threads();
  // A call in place overwrites its input, so each repeat starts from a copy.
  std::byte* overwritten_ = nullptr;
  std::vector<std::byte> pristine_;
};

class Channel {
 public:
  // Null once the parent has gone.
  Json receive() {
    std::string line;
    for (int c = 0; (c = std::fgetc(in_)) != '\n';) {
      if (c == EOF) return {};
      line += static_cast<char>(c);
    }
    return Json::parse(line);
  }

  static void send(const Json& reply) {
    std::fflush(nullptr);  // What the kernel printed belongs to this call.
    dprintf(kWorkerChannel, "%s\n",
            reply.dump(-1, ' ', false, Json::error_handler_t::replace).c_str());
  }

 private:
  std::FILE* in_ = fdopen(kWorkerChannel, "r");
};

void serve(Channel& channel) {
  const Json greeting = channel.receive();
  const OptestPlugin& plugin = load_plugin(greeting.at("library"));
  Channel::send({{"status", "ok"}});
  void* arena = nullptr;
  size_t mapped = 0;
  std::unique_ptr<Invocation> last;
  for (Json message; !(message = channel.receive()).is_null();) {
    if (message.contains("query")) {  // A plugin says what it lacks only when it is called.
      Channel::send({{"status", "ok"}});
      continue;
    }
    if (message.contains("again") && last) {
      Channel::send(last->again(message.at("again"), message.at("core")));
      continue;
    }
    last.reset();
    if (const size_t size = message.at("arena_bytes"); size != mapped) {
      if (arena != nullptr) munmap(arena, mapped);
      arena = mmap(nullptr, mapped = size, PROT_READ | PROT_WRITE, MAP_SHARED, kWorkerArena, 0);
      if (arena == MAP_FAILED) throw Error("the worker can't map {} bytes of tensors", size);
    }
    last = std::make_unique<Invocation>(plugin, std::move(message), static_cast<std::byte*>(arena),
                                        greeting.at("device"));
    Channel::send(last->run());
  }
}

}  // namespace
}  // namespace optest

// An exception of the plugin's should abort, as it would anywhere.
// NOLINTNEXTLINE(bugprone-exception-escape)
int main() {
  if (fcntl(optest::kWorkerChannel, F_SETFD, FD_CLOEXEC) != 0) {
    std::fputs("run-op-test starts this program itself, for --backend plugin:LIB.so\n", stderr);
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);  // so that a crash loses no line
  optest::Channel channel;
  try {
    optest::serve(channel);
  } catch (const optest::Error& error) {
    optest::Channel::send({{"status", "invalid"}, {"message", error.what()}});
    return 2;
  }
  return 0;
}
