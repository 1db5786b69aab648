#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace optest {

// One number for each axis: a shape, strides, an index or a permutation.
using Dims = std::vector<int64_t>;

inline constexpr size_t kMaxRank = 8;

// Throws Error for a negative extent or a count that overflows.
int64_t element_count(const Dims& shape);

Dims dense_strides(const Dims& shape);

// The index of the element at a row-major position.
Dims unravel(int64_t position, const Dims& shape);

// NumPy's rule. Empty if the shapes disagree.
std::optional<Dims> broadcast_shapes(const Dims& a, const Dims& b);

Dims identity_permutation(size_t rank);

// All axes in order, but with `axes` moved to the end.
Dims move_to_end(size_t rank, const Dims& axes);

// dims[axes[0]], dims[axes[1]], ...
Dims select(const Dims& dims, const Dims& axes);

std::string shape_text(const Dims& shape);  // "33x257", or "scalar"
std::string list_text(const Dims& dims);    // "1,0"

// Reads "33x257", "[33, 257]", "33,257", "scalar" or "[]". Numbers may be negative.
Dims parse_dims(std::string_view text);

// parse_dims, held to the limits of a shape.
Dims parse_shape(std::string_view text);

// A rectangular part of an index space.
struct Box {
  Dims starts;
  Dims shape;

  static Box whole(const Dims& shape) { return {Dims(shape.size(), 0), shape}; }
};

// Cuts `box` into pieces of at most `extents`, in row-major order; the last on each axis is short.
class BoxGrid {
 public:
  BoxGrid(Box box, Dims extents);

  int64_t size() const { return size_; }
  Box operator[](int64_t index) const;

 private:
  Box box_;
  Dims extents_;
  Dims counts_;
  int64_t size_;
};

}  // namespace optest
