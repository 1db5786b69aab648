#include "optest/tensor/layout.h"

#include <cstdlib>
#include <cstring>
#include <utility>
#include <vector>

#include "optest/base/integers.h"
#include "optest/base/memory.h"
#include "optest/tensor/dtype.h"
#include "optest/tensor/limits.h"
#include "optest/tensor/storage.h"

namespace optest {

bool Layout::is_dense() const {
  int64_t expected = 1;
  for (size_t axis = rank(); axis-- > 0;) {
    if (shape[axis] != 1 && strides[axis] != expected) return size() == 0;
    expected *= shape[axis];
  }
  return true;
}

Layout::Footprint Layout::footprint() const {
  int64_t below = 0;
  int64_t above = 0;
  for (size_t axis = 0; axis < rank(); ++axis) {
    int64_t reach = 0;
    const bool overflows =
        __builtin_mul_overflow(std::max<int64_t>(shape[axis] - 1, 0), strides[axis], &reach);
    const int64_t room = kMaxElements - (above - below);
    if (overflows || reach < -room || reach > room) {
      throw Error("the strides {} of {} span more than the limit of 2^40 elements",
                  list_text(strides), shape_text(shape));
    }
    (reach < 0 ? below : above) += reach;
  }
  if (size() == 0) return {offset, offset};
  return {checked_add(offset, below), checked_add(offset, above + 1)};
}

bool Layout::overlaps_itself() const {
  const Footprint span = footprint();
  if (span.begin == span.end) return false;
  Dims axes = identity_permutation(rank());
  std::ranges::sort(axes, {}, [&](int64_t axis) { return std::abs(strides[axis]); });
  int64_t reach = 0;
  bool nested = true;
  for (const int64_t axis : axes) {
    nested &= shape[axis] == 1 || std::abs(strides[axis]) > reach;
    reach += (shape[axis] - 1) * std::abs(strides[axis]);
  }
  if (nested) return false;

  // Interleaved axes may still miss each other; only marking every element can tell.
  if (span.end - span.begin < size()) return true;
  if (span.end - span.begin > usable_memory_bytes()) {
    throw Error("the strides {} span {} elements, more than this machine's memory holds",
                list_text(strides), span.end - span.begin);
  }
  std::vector<bool> taken(span.end - span.begin);
  bool overlap = false;
  RunCursor cursor(*this, 0);
  cursor.advance(size(), [&](int64_t start, int64_t length) {
    for (int64_t i = 0; i < length; ++i) {
      auto mark = taken[start + i * cursor.stride() - span.begin];
      overlap |= mark;
      mark = true;
    }
  });
  return overlap;
}

Layout Layout::window(const Box& box) const {
  Layout part{box.shape, strides, offset};
  for (size_t axis = 0; axis < rank(); ++axis) part.offset += box.starts[axis] * strides[axis];
  return part;
}

Layout Layout::permute(const Dims& axes) const {
  return {select(shape, axes), select(strides, axes), offset};
}

Layout Layout::broadcast_to(const Dims& target) const {
  Layout wide{target, Dims(target.size(), 0), offset};
  const size_t added = target.size() - rank();
  for (size_t axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == target[added + axis]) wide.strides[added + axis] = strides[axis];
  }
  return wide;
}

void merge_axes(std::span<Layout> layouts) {
  const Dims shape = layouts.front().shape;
  size_t kept = 0;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    const bool joins = kept > 0 && std::ranges::all_of(layouts, [&](const Layout& layout) {
                         return layout.strides[kept - 1] == layout.strides[axis] * shape[axis];
                       });
    if (!joins) ++kept;
    for (Layout& layout : layouts) {
      layout.shape[kept - 1] = joins ? layout.shape[kept - 1] * shape[axis] : shape[axis];
      layout.strides[kept - 1] = layout.strides[axis];
    }
  }
  for (Layout& layout : layouts) {
    layout.shape.resize(kept);
    layout.strides.resize(kept);
    if (kept == 0) layout = {{1}, {1}, layout.offset};
  }
}

RunCursor::RunCursor(const Layout& layout, int64_t first) : offset_(layout.offset) {
  for (size_t axis = layout.rank(); axis-- > 0;) {
    const int64_t extent = layout.shape[axis];
    if (extent <= 1) continue;
    if (rank_ > 0 && layout.strides[axis] == strides_[rank_ - 1] * shape_[rank_ - 1]) {
      shape_[rank_ - 1] *= extent;
    } else {
      shape_.at(rank_) = extent;
      strides_[rank_++] = layout.strides[axis];
    }
  }
  for (size_t axis = 0; axis < rank_ && first > 0; ++axis) {
    index_[axis] = first % shape_[axis];
    offset_ += index_[axis] * strides_[axis];
    first /= shape_[axis];
  }
}

void gather_elements(RunCursor& cursor, int64_t count, int64_t bytes, const void* base,
                     void* packed) {
  visit_size(bytes, [&]<class T>(T) {
    T* out = static_cast<T*>(packed);
    const int64_t stride = cursor.stride();
    cursor.advance(count, [&](int64_t offset, int64_t length) {
      const T* in = static_cast<const T*>(base) + offset;
      if (stride == 1) {
        std::memcpy(out, in, length * sizeof(T));
      } else {
        for (int64_t i = 0; i < length; ++i) out[i] = in[i * stride];
      }
      out += length;
    });
  });
}

void scatter_elements(RunCursor& cursor, int64_t count, int64_t bytes, void* base,
                      const void* packed) {
  visit_size(bytes, [&]<class T>(T) {
    const T* in = static_cast<const T*>(packed);
    const int64_t stride = cursor.stride();
    cursor.advance(count, [&](int64_t offset, int64_t length) {
      T* out = static_cast<T*>(base) + offset;
      if (stride == 1) {
        std::memcpy(out, in, length * sizeof(T));
      } else {
        for (int64_t i = 0; i < length; ++i) out[i * stride] = in[i];
      }
      in += length;
    });
  });
}

}  // namespace optest
