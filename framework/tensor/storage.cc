#include "optest/tensor/storage.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <mutex>

#include "optest/base/error.h"
#include "optest/base/memory.h"

namespace optest {
namespace {

constexpr int64_t kHugePage = 2 << 20;

// The large blocks of the last case, for a next one of the same size: the system would clear
// every page again. Any other large request frees them first, so they never raise the peak.
class Spares {
 public:
  void* take(int64_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (auto same = blocks_.extract(bytes)) {
      held_ -= bytes;
      return same.mapped();
    }
    for (const auto& [size, memory] : blocks_) std::free(memory);
    blocks_.clear();
    held_ = 0;
    return nullptr;
  }

  bool keep(void* memory, int64_t bytes) {
    constexpr int64_t kMostHeld = 72 << 20;
    const std::scoped_lock lock(mutex_);
    if (held_ + bytes > kMostHeld) return false;
    held_ += bytes;
    blocks_.emplace(bytes, memory);
    return true;
  }

 private:
  std::mutex mutex_;
  std::multimap<int64_t, void*> blocks_;
  int64_t held_ = 0;
};

// Never destroyed, as a tensor in a static or on another thread may outlive it.
Spares& spares() {
  static auto* const instance = new Spares;
  return *instance;
}

}  // namespace

std::shared_ptr<Storage> Storage::allocate(int64_t bytes) {
  require_memory("a tensor", bytes);
  const bool huge = bytes >= 2 * kHugePage;
  void* memory = huge ? spares().take(bytes) : nullptr;
  if (memory == nullptr) {
    if (posix_memalign(&memory, huge ? kHugePage : 64, std::max<int64_t>(bytes, 1)) != 0) {
      throw Error("out of memory for a tensor of {} bytes", bytes);
    }
    // Huge pages spare a large tensor most of the cost of its first touch.
    if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
  }
  return std::make_shared<Storage>(std::span(static_cast<std::byte*>(memory), bytes), [=] {
    if (!huge || !spares().keep(memory, bytes)) std::free(memory);
  });
}

}  // namespace optest
