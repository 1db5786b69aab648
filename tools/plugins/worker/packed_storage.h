#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>

#include "optest/tensor/storage.h"

namespace optest {

// The storage of a 4-bit tensor as a plugin sees it, with two elements to a byte. The program holds
// one to a byte. Guards and gaps are packed too, so that a stray write is still found.
class PackedStorage {
 public:
  // `first` and `last` are the positions in `loose` of the tensor's first and last elements.
  PackedStorage(std::span<std::byte> loose, int64_t first, int64_t last);

  // The first element is the low half of the byte at `first`, so it keeps its alignment.
  std::span<std::byte> bytes() const { return {packed_->data(), loose_.size()}; }
  // Copies back the elements that have changed.
  void write_back() const;

 private:
  struct Half {
    std::byte* byte;
    int shift;
  };
  Half half_of(int64_t position) const;

  std::span<std::byte> loose_;
  int64_t first_;
  int64_t last_;
  std::shared_ptr<Storage> packed_;
};

}  // namespace optest
