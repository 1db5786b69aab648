// optest-plugin-worker: loads a plugin, and serves the calls that backend/session.h describes.

#include <dlfcn.h>
#include <fcntl.h>
#include <sys/mman.h>

#include <cstdio>

#include "invocation.h"
#include "optest/backend/worker.h"
#include "optest/base/error.h"
#include "plugin_device.h"

namespace optest {
namespace {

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
  if (plugin->version < 1 || plugin->version > OPTEST_PLUGIN_VERSION) {
    throw Error(
        "{}: is for version {} of the plugin interface, and this release takes 1 to {}; rebuild "
        "it with this plugin.h",
        library, plugin->version, OPTEST_PLUGIN_VERSION);
  }
  if (plugin->run == nullptr) throw Error("{}: its optest_plugin has no run function", library);
  return *plugin;
}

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
  const std::string library = greeting.at("library");
  const OptestPlugin& plugin = load_plugin(library);
  const int device = choose_device(plugin, greeting);
  Channel::send({{"status", "ok"}, {"device", describe_device(plugin, device)}});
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
    if (const std::optional<std::string> why = why_not_expressible(message, plugin.version)) {
      Channel::send({{"status", "unsupported"}, {"message", *why}});
      continue;
    }
    if (const size_t size = message.at("arena_bytes"); size != mapped) {
      if (arena != nullptr) munmap(arena, mapped);
      arena = mmap(nullptr, mapped = size, PROT_READ | PROT_WRITE, MAP_SHARED, kWorkerArena, 0);
      if (arena == MAP_FAILED) throw Error("the worker can't map {} bytes of tensors", size);
    }
    last = std::make_unique<Invocation>(plugin, std::move(message), static_cast<std::byte*>(arena),
                                        device);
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
    optest::Channel::send({{"status", "invalid"}, {"message", error.what()}, {"restart", true}});
    return 2;
  }
  return 0;
}
