#pragma once

namespace optest {

// Internal: while one exists, no other process of this user holds one for any core that this
// process may run on. Timed shards that were given the same cores take turns by it.
class CoreLock {
 public:
  // Waits for its turn. Throws Interrupted.
  CoreLock();
  CoreLock(const CoreLock&) = delete;
  CoreLock& operator=(const CoreLock&) = delete;
  ~CoreLock();

 private:
  int descriptor_;
};

}  // namespace optest
