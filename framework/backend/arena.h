#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "optest/tensor/storage.h"

namespace optest {

// Internal: memory that is shared with a worker. It has no name, so it goes when the last process
// that holds it does, however that ends. It serves one thread at a time.
class Arena {
 public:
  Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  int descriptor() const { return descriptor_; }
  int64_t size() const { return mapping_ ? mapping_->size() : 0; }

  // On pages of its own, which are used again once it is gone. It may outlive the arena.
  std::shared_ptr<Storage> allocate(int64_t bytes);
  // Nothing for a storage that lies elsewhere.
  std::optional<int64_t> offset_of(const Storage& storage) const;
  // Gives the unused pages back, so that later tensors lie elsewhere in the caches.
  void release_unused() const;
  // Starts small again once nothing is in use. A worker maps all of `size()`, and a case that was
  // too large for it must not spoil those after it.
  void shrink_when_empty() { shrink_when_empty_ = true; }

 private:
  struct Block {
    int64_t end;
    const std::byte* address;
  };

  void grow(int64_t needed);

  int descriptor_;
  int64_t file_bytes_ = 0;
  bool shrink_when_empty_ = false;
  // From the start of the file. An earlier, shorter one lasts for as long as a storage points into
  // it.
  std::shared_ptr<Storage> mapping_;
  std::shared_ptr<std::map<int64_t, Block>> blocks_;  // those in use, by their offsets
};

}  // namespace optest
