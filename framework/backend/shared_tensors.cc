#include "optest/backend/shared_tensors.h"

#include <cstring>

#include "optest/backend/content_hash.h"
#include "optest/base/integers.h"
#include "optest/base/parallel.h"

namespace optest {
namespace {

constexpr int64_t kLeastUncopiedBytes = int64_t{4} << 20;

std::vector<size_t> hashes_of(const Storage& storage) {
  constexpr int64_t kPiece = int64_t{1} << 20;
  std::vector<size_t> hashes(ceil_div(storage.size(), kPiece));
  parallel_ranges(storage.size(), kPiece, [&](int64_t first, int64_t count) {
    hashes[first / kPiece] = content_hash(storage.text().substr(first, count));
  });
  return hashes;
}

}  // namespace

std::shared_ptr<Storage> SharedTensors::allocate(int64_t bytes) {
  return bytes < kLeastUncopiedBytes ? Storage::allocate(bytes) : arena_.allocate(bytes);
}

int64_t SharedTensors::share(const Storage& storage) {
  if (const auto known = entries_.find(&storage); known != entries_.end()) {
    return known->second.offset;
  }
  Entry entry;
  if (!arena_.offset_of(storage)) {
    entry.copy = arena_.allocate(storage.size());
    std::memcpy(entry.copy->data(), storage.data(), storage.size());
  }
  entry.offset = arena_.offset_of(entry.copy ? *entry.copy : storage).value_or(0);
  return entries_.emplace(&storage, std::move(entry)).first->second.offset;
}

int64_t SharedTensors::share_and_watch(const Storage& storage) {
  const int64_t offset = share(storage);
  if (Entry& entry = entries_.at(&storage); !entry.copy) entry.hashes = hashes_of(storage);
  return offset;
}

bool SharedTensors::was_changed(const Storage& storage) const {
  const Entry& entry = entries_.at(&storage);
  return entry.copy ? entry.copy->text() != storage.text() : entry.hashes != hashes_of(storage);
}

void SharedTensors::fetch(const Storage& storage) const {
  const Entry& entry = entries_.at(&storage);
  if (entry.copy) std::memcpy(storage.data(), entry.copy->data(), storage.size());
}

}  // namespace optest
