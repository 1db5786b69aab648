#include "optest/tensor/storage.h"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "optest/base/error.h"

namespace optest {

int64_t physical_memory_bytes() {
  static const int64_t bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  return bytes;
}

std::shared_ptr<Storage> Storage::allocate(int64_t bytes) {
  if (bytes > physical_memory_bytes()) {
    throw Error("a tensor needs {} bytes, but this machine has {}; --max-elements skips such cases",
                bytes, physical_memory_bytes());
  }
  // Huge pages spare a large tensor most of the cost of its first touch.
  constexpr int64_t kHugePage = 2 << 20;
  const bool huge = bytes >= 2 * kHugePage;
  void* memory = nullptr;
  if (posix_memalign(&memory, huge ? kHugePage : 64, std::max<int64_t>(bytes, 1)) != 0) {
    throw Error("out of memory for a tensor of {} bytes", bytes);
  }
  if (huge) madvise(memory, bytes, MADV_HUGEPAGE);
  return std::make_shared<Storage>(std::span(static_cast<std::byte*>(memory), bytes),
                                   [memory] { std::free(memory); });
}

}  // namespace optest
