#pragma once

#include <cstddef>
#include <cstdint>

namespace optest {

// Internal: memory that is shared with a worker. It has no name, so it goes when the last process
// that holds it does, however that ends.
class Arena {
 public:
  Arena();
  Arena(const Arena&) = delete;
  Arena& operator=(const Arena&) = delete;
  ~Arena();

  int descriptor() const { return descriptor_; }
  int64_t size() const { return size_; }
  // Valid until the next `place`.
  std::byte* at(int64_t offset) const { return data_ + offset; }

  // Makes room on a page of its own, and returns its offset.
  int64_t place(int64_t bytes);
  void clear() { used_ = 0; }
  // Gives the pages back, so that later tensors lie elsewhere in the caches.
  void release() const;

 private:
  int descriptor_;
  std::byte* data_ = nullptr;
  int64_t size_ = 0;
  int64_t used_ = 0;
};

}  // namespace optest
