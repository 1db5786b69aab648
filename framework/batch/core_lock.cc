#include "optest/batch/core_lock.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <thread>

#include "optest/base/error.h"
#include "optest/base/interrupt.h"

namespace optest {
namespace {

// Not in $TMPDIR, which a scheduler may give to each job afresh.
int open_lock_file() {
  const std::string path = fmt::format("/tmp/optest-cores-{}.lock", getuid());
  const int descriptor = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (descriptor < 0) {
    throw Error("can't open {}, by which timed shards take turns: {}", path, system_reason());
  }
  return descriptor;
}

// Each byte of the file stands for a core.
bool is_taken(int descriptor, int core) {
  struct flock range{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = core, .l_len = 1};
  return fcntl(descriptor, F_OFD_SETLK, &range) != 0 && (errno == EAGAIN || errno == EACCES);
}

}  // namespace

CoreLock::CoreLock() : descriptor_(open_lock_file()) {
  cpu_set_t ours;
  CPU_ZERO(&ours);
  sched_getaffinity(0, sizeof ours, &ours);
  try {
    // Everyone takes them in rising order, so no two can wait for each other.
    for (int core = 0; core < CPU_SETSIZE; ++core) {
      while (CPU_ISSET(core, &ours) && is_taken(descriptor_, core)) {
        throw_if_interrupted();
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
      }
    }
  } catch (const Interrupted&) {
    close(descriptor_);
    throw;
  }
}

CoreLock::~CoreLock() { close(descriptor_); }

}  // namespace optest
