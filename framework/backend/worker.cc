#include "optest/backend/worker.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <tuple>

#include "optest/base/error.h"
#include "optest/base/interrupt.h"
#include "optest/base/signal_name.h"

namespace optest {
namespace {

constexpr size_t kLongestReply = size_t{16} << 20;
// Of what a kernel prints, this much of the start is kept, and as much of the end.
constexpr size_t kKeptPrinted = 1000;
constexpr std::string_view kCut = "\n[...]\n";

using Pair = std::array<int, 2>;

// Between fork and exec, so only async-signal-safe calls.
[[noreturn]] void become_worker(char* const* argv, int channel, int arena, int printed, int failure,
                                int lifeline) {
  // A group of its own keeps Ctrl-C from it, and lets one signal end all that it starts.
  setpgid(0, 0);
  // Linux kills the group once the pipe has no writer, which the parent is for as long as it lives.
  fcntl(lifeline, F_SETOWN, -getpid());
  fcntl(lifeline, F_SETSIG, SIGKILL);
  fcntl(lifeline, F_SETFL, O_ASYNC);
  signal(SIGPIPE, SIG_DFL);
  signal(SIGXFSZ, SIG_DFL);
  // When memory runs out, the kernel under test is the one to go.
  const int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
  if (score >= 0) std::ignore = write(score, "1000", 4);
  // Out of the way first, as any of them may have the number that another is to get.
  for (int* descriptor : {&channel, &arena, &printed, &failure, &lifeline}) {
    *descriptor = fcntl(*descriptor, F_DUPFD_CLOEXEC, 10);
  }
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(printed, STDOUT_FILENO);
  dup2(printed, STDERR_FILENO);
  dup2(channel, kWorkerChannel);
  dup2(arena, kWorkerArena);
  fcntl(lifeline, F_SETFD, 0);
  execvp(argv[0], argv);
  const int error = errno;
  std::ignore = write(failure, &error, sizeof error);
  _exit(1);
}

// `states` are waitid's flags.
bool has_become(pid_t pid, int states) {
  siginfo_t info{};
  return waitid(P_PID, pid, &info, states | WNOHANG | WNOWAIT) != 0 || info.si_pid != 0;
}

bool has_ended(pid_t pid) { return has_become(pid, WEXITED); }

}  // namespace

Worker::Worker(const std::vector<std::string>& command, int arena_descriptor) {
  std::vector<char*> argv;
  argv.reserve(command.size() + 1);
  for (const std::string& word : command) argv.push_back(const_cast<char*>(word.c_str()));
  argv.push_back(nullptr);
  Pair channel{};
  Pair printed{};
  Pair failure{};
  Pair lifeline{};
  const bool connected = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, channel.data()) == 0 &&
                         pipe2(printed.data(), O_CLOEXEC) == 0 &&
                         pipe2(failure.data(), O_CLOEXEC) == 0 &&
                         pipe2(lifeline.data(), O_CLOEXEC) == 0;
  pid_ = connected ? fork() : -1;
  if (pid_ < 0) throw Error("can't start a worker: {}", system_reason());
  if (pid_ == 0) {
    become_worker(argv.data(), channel[1], arena_descriptor, printed[1], failure[1], lifeline[0]);
  }

  for (const int theirs : {channel[1], printed[1], failure[1], lifeline[0]}) close(theirs);
  lifeline_ = lifeline[1];
  channel_ = channel[0];
  printed_ = printed[0];
  fcntl(printed_, F_SETFL, O_NONBLOCK);
  int error = 0;
  const bool failed = read(failure[0], &error, sizeof error) > 0;
  close(failure[0]);
  if (failed) {
    stop();
    throw Error("can't run {}: {}", command.front(), system_reason(error));
  }
}

// False once the worker has closed its end.
bool Worker::drain_printed(std::string& printed) const {
  std::array<char, 65536> buffer;
  const ssize_t count = read(printed_, buffer.data(), buffer.size());
  if (count > 0) printed.append(buffer.data(), count);
  if (printed.size() > 2 * kKeptPrinted + kCut.size()) {
    printed.replace(kKeptPrinted, printed.size() - 2 * kKeptPrinted, kCut);
  }
  return count != 0;
}

Worker::Reply Worker::exchange(const std::string& line, double timeout_seconds) {
  constexpr int kPollMilliseconds = 50;
  const auto start = std::chrono::steady_clock::now();
  const std::string message = line + "\n";
  std::string_view unsent = message;
  std::string received;
  Reply reply;
  bool printing = true;
  while (!received.ends_with('\n')) {
    const auto events = static_cast<int16_t>(unsent.empty() ? POLLIN : POLLIN | POLLOUT);
    std::array<pollfd, 2> watched = {
        {{channel_, events, 0}, {printing ? printed_ : -1, POLLIN, 0}}};
    poll(watched.data(), watched.size(), kPollMilliseconds);
    throw_if_interrupted();
    if (watched[1].revents != 0) printing = drain_printed(reply.printed);
    if ((watched[0].revents & POLLOUT) != 0) {
      const ssize_t sent =
          send(channel_, unsent.data(), unsent.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
      unsent.remove_prefix(std::max<ssize_t>(sent, 0));
    }
    // A child of the worker may hold the channel open after the worker itself has died.
    bool gone = watched[0].revents == 0 && has_ended(pid_);
    if ((watched[0].revents & (POLLIN | POLLHUP | POLLERR)) != 0) {
      std::array<char, 4096> buffer;
      const ssize_t count = read(channel_, buffer.data(), buffer.size());
      if (count > 0) received.append(buffer.data(), count);
      gone = count <= 0 || received.size() > kLongestReply;
    }
    const bool late =
        std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count() >
        timeout_seconds;
    if (gone || (late && !received.ends_with('\n'))) {
      // It closes the channel a moment before its exit status is there to be read.
      for (int i = 0; gone && i < 200 && !has_ended(pid_); ++i) usleep(5000);
      drain_printed(reply.printed);
      const std::string ending = stop();
      reply.timed_out = !gone;
      reply.fate =
          gone ? ending : fmt::format("gave no answer within {} s (--timeout)", timeout_seconds);
      return reply;
    }
  }
  drain_printed(reply.printed);
  reply.line = std::move(received);
  return reply;
}

void Worker::hold(bool still) const {
  if (pid_ < 0) return;
  kill(-pid_, still ? SIGSTOP : SIGCONT);
  // The signal takes effect only once one of its threads gets a core, and the rest run till then.
  // The wait is bounded, as a stop under a debugger is not reported to us.
  for (int i = 0; still && i < 20000 && !has_become(pid_, WSTOPPED | WEXITED); ++i) usleep(50);
}

std::string Worker::stop() {
  if (pid_ < 0) return "";
  kill(-pid_, SIGKILL);
  kill(pid_, SIGKILL);
  int status = 0;
  waitpid(std::exchange(pid_, -1), &status, 0);
  close(channel_);
  close(printed_);
  close(lifeline_);
  return fate_text(status);
}

std::string fate_text(int status) {
  if (!WIFSIGNALED(status)) return fmt::format("exited with code {}", WEXITSTATUS(status));
  const int number = WTERMSIG(status);
  return fmt::format("died of {} ({}){}", signal_name(number), strsignal(number),
                     number == SIGKILL ? ", as happens when memory runs out" : "");
}

}  // namespace optest
