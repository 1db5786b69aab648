#include "optest/audit/model_process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>

#include "optest/backend/python.h"

namespace optest {

ModelProcess::ModelProcess(const std::string& python) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    throw Error("can't start the script: {}", system_reason());
  }
  std::array<std::string, 3> words = {python, "-c", python_bootstrap("optest._script")};
  const std::array<char*, 4> argv = {words[0].data(), words[1].data(), words[2].data(), nullptr};
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], kWorkerChannel);
  const int error = posix_spawnp(&pid_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  socket_ = ends[0];
  if (error == 0) return;
  close(socket_);
  throw Error("can't run {}: {}; --python chooses the interpreter", python, system_reason(error));
}

int ModelProcess::wait() {
  if (pid_ > 0) waitpid(std::exchange(pid_, -1), &status_, 0);
  return status_;
}

int ModelProcess::stop() {
  for (const int signal : {SIGTERM, SIGKILL}) {
    for (int i = 0; pid_ > 0 && i < 300; ++i) {
      if (waitpid(pid_, &status_, WNOHANG) != 0) pid_ = -1;
      usleep(10'000);
    }
    if (pid_ > 0) kill(pid_, signal);
  }
  return wait();
}

}  // namespace optest
