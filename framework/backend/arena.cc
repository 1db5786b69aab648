#include "optest/backend/arena.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <system_error>

#include "optest/base/integers.h"

namespace optest {

Arena::Arena() : descriptor_(memfd_create("optest-tensors", MFD_CLOEXEC | MFD_ALLOW_SEALING)) {
  if (descriptor_ < 0) {
    throw Error("can't make shared memory: {}", std::generic_category().message(errno));
  }
  // A worker that shortened it would have us die on our next access.
  fcntl(descriptor_, F_ADD_SEALS, F_SEAL_SHRINK);
}

Arena::~Arena() {
  if (data_ != nullptr) munmap(data_, size_);
  close(descriptor_);
}

void Arena::release() const {
  fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, 0, size_);
}

int64_t Arena::place(int64_t bytes) {
  constexpr int64_t kPage = 4096;
  const int64_t offset = used_;
  used_ = checked_add(used_, round_up(bytes + 1, kPage));
  if (used_ <= size_) return offset;

  // Pages cost nothing until they are touched.
  const int64_t size = std::max<int64_t>(checked_mul(used_, 2), 1 << 20);
  void* memory = ftruncate(descriptor_, size) == 0
                     ? mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0)
                     : MAP_FAILED;
  if (memory == MAP_FAILED) {
    throw Error("can't share {} bytes: {}", used_, std::generic_category().message(errno));
  }
  if (data_ != nullptr) munmap(data_, size_);
  data_ = static_cast<std::byte*>(memory);
  size_ = size;
  return offset;
}

}  // namespace optest
