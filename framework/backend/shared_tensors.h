#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <vector>

#include "optest/backend/arena.h"

namespace optest {

// Internal: the storages of one call, where a worker can reach them. A large one is made in the
// arena to begin with. Any other is copied there, and so is safe from the worker.
class SharedTensors {
 public:
  const Arena& arena() const { return arena_; }
  std::shared_ptr<Storage> allocate(int64_t bytes);

  // Forgets those of the last call.
  void clear() { entries_.clear(); }
  // The same, after a call that may have been too large for the worker.
  void start_afresh() {
    clear();
    arena_.shrink_when_empty();
  }
  // Returns its offset in the arena.
  int64_t share(const Storage& storage);
  // The same, for one that `was_changed` will be asked about.
  int64_t share_and_watch(const Storage& storage);

  bool was_changed(const Storage& storage) const;
  // Brings it up to date with what the worker wrote.
  void fetch(const Storage& storage) const;

 private:
  struct Entry {
    int64_t offset = 0;
    std::shared_ptr<Storage> copy;  // null if it lies in the arena itself
    std::vector<size_t> hashes;     // which then stand in for the original
  };

  Arena arena_;
  std::map<const Storage*, Entry> entries_;
};

}  // namespace optest
