#include "optest/backend/arena.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "optest/base/integers.h"
#include "optest/base/memory.h"

namespace optest {

Arena::Arena()
    : descriptor_(memfd_create("optest-tensors", MFD_CLOEXEC | MFD_ALLOW_SEALING)),
      blocks_(std::make_shared<std::map<int64_t, Block>>()) {
  if (descriptor_ < 0) {
    throw Error("can't make shared memory: {}", system_reason());
  }
  // A worker that shortened it would have us die on our next access.
  fcntl(descriptor_, F_ADD_SEALS, F_SEAL_SHRINK);
}

Arena::~Arena() { close(descriptor_); }

std::shared_ptr<Storage> Arena::allocate(int64_t bytes) {
  constexpr int64_t kPage = 4096;
  require_memory("a tensor", bytes);
  const int64_t length = round_up(bytes + 1, kPage);
  if (blocks_->empty() && std::exchange(shrink_when_empty_, false)) mapping_.reset();
  int64_t offset = 0;
  for (const auto& [begin, block] : *blocks_) {
    if (begin - offset >= length) break;
    offset = block.end;
  }
  if (offset + length > size()) grow(offset + length);

  std::byte* const address = mapping_->data() + offset;
  blocks_->emplace(offset, Block{offset + length, address});
  return std::make_shared<Storage>(
      std::span(address, bytes),
      [blocks = blocks_, offset, kept_mapped = mapping_] { blocks->erase(offset); });
}

void Arena::grow(int64_t needed) {
  // Pages cost nothing until they are touched.
  const int64_t bytes = std::max<int64_t>(checked_mul(needed, 2), 1 << 20);
  // The file can never shrink, so it grows only once that much is known to be mappable.
  void* memory = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor_, 0);
  if (memory == MAP_FAILED || (bytes > file_bytes_ && ftruncate(descriptor_, bytes) != 0)) {
    const std::string reason = system_reason();
    if (memory != MAP_FAILED) munmap(memory, bytes);
    throw Error("can't share {} bytes: {}", needed, reason);
  }
  file_bytes_ = std::max(file_bytes_, bytes);
  mapping_ = std::make_shared<Storage>(std::span(static_cast<std::byte*>(memory), bytes),
                                       [=] { munmap(memory, bytes); });
}

std::optional<int64_t> Arena::offset_of(const Storage& storage) const {
  for (const auto& [begin, block] : *blocks_) {
    if (block.address == storage.data()) return begin;
  }
  return std::nullopt;
}

void Arena::release_unused() const {
  int64_t unused = 0;
  const auto release_until = [&](int64_t end) {
    if (end == unused) return;
    fallocate(descriptor_, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, unused, end - unused);
  };
  for (const auto& [begin, block] : *blocks_) {
    release_until(begin);
    unused = block.end;
  }
  release_until(size());
}

}  // namespace optest
