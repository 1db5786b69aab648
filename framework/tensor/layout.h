#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <span>

#include "optest/tensor/shape.h"

namespace optest {

// Where each element of a tensor lies. Strides and offset count elements; strides may be negative
// or zero.
struct Layout {
  Dims shape;
  Dims strides;
  int64_t offset = 0;

  static Layout dense(const Dims& shape) { return {shape, dense_strides(shape), 0}; }

  size_t rank() const { return shape.size(); }
  int64_t size() const { return element_count(shape); }
  bool is_dense() const;

  // The offsets [begin, end) between which all elements lie.
  struct Footprint {
    int64_t begin = 0;
    int64_t end = 0;
  };
  Footprint footprint() const;

  // Whether two indices name one element.
  bool overlaps_itself() const;

  Layout window(const Box& box) const;
  Layout permute(const Dims& axes) const;
  Layout broadcast_to(const Dims& target) const;
};

// Drops axes of extent 1 and joins neighbours that are contiguous in every one of `layouts`,
// which share a shape. The order of elements is kept, and so is at least one axis.
void merge_axes(std::span<Layout> layouts);

// Walks elements in row-major order, in the longest runs that have a constant stride.
class RunCursor {
 public:
  RunCursor(const Layout& layout, int64_t first);

  int64_t stride() const { return strides_[0]; }
  int64_t run_length() const { return shape_[0]; }

  // Calls visit(offset, length) for the runs that make up the next `count` elements.
  template <class Visitor>
  void advance(int64_t count, Visitor visit) {
    while (count > 0) {
      const int64_t length = std::min(count, shape_[0] - index_[0]);
      visit(offset_, length);
      count -= length;
      index_[0] += length;
      offset_ += length * strides_[0];
      for (size_t axis = 0; axis + 1 < rank_ && index_[axis] == shape_[axis]; ++axis) {
        offset_ += strides_[axis + 1] - shape_[axis] * strides_[axis];
        index_[axis] = 0;
        ++index_[axis + 1];
      }
    }
  }

 private:
  // Innermost axis first. Kernels split axes, so their views may exceed a tensor's rank.
  static constexpr size_t kCapacity = kMaxRank + 4;
  std::array<int64_t, kCapacity> shape_{1};
  std::array<int64_t, kCapacity> strides_{1};
  std::array<int64_t, kCapacity> index_{};
  size_t rank_ = 0;
  int64_t offset_;
};

// Copy the cursor's next `count` elements, of `bytes` each, between `base` and a packed buffer.
void gather_elements(RunCursor& cursor, int64_t count, int64_t bytes, const void* base,
                     void* packed);
void scatter_elements(RunCursor& cursor, int64_t count, int64_t bytes, void* base,
                      const void* packed);

}  // namespace optest
