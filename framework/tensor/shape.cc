#include "optest/tensor/shape.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "optest/base/error.h"
#include "optest/base/integers.h"
#include "optest/base/text.h"
#include "optest/tensor/limits.h"

namespace optest {
namespace {

std::string joined(const Dims& dims, std::string_view separator) {
  std::vector<std::string> parts;
  parts.reserve(dims.size());
  for (const int64_t dim : dims) parts.push_back(std::to_string(dim));
  return join(parts, separator);
}

}  // namespace

int64_t element_count(const Dims& shape) {
  // Zeros are left out of the product, so that the strides of an empty shape can't overflow.
  int64_t count = 1;
  bool empty = false;
  for (const int64_t extent : shape) {
    if (extent < 0) throw Error("the shape {} has a negative extent", shape_text(shape));
    empty |= extent == 0;
    count = checked_mul(count, std::max<int64_t>(extent, 1));
  }
  return empty ? 0 : count;
}

Dims dense_strides(const Dims& shape) {
  Dims strides(shape.size());
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = checked_mul(stride, std::max<int64_t>(shape[axis], 1));
  }
  return strides;
}

Dims unravel(int64_t position, const Dims& shape) {
  Dims index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0;) {
    index[axis] = position % shape[axis];
    position /= shape[axis];
  }
  return index;
}

std::optional<Dims> broadcast_shapes(const Dims& a, const Dims& b) {
  Dims result = a.size() >= b.size() ? a : b;
  const Dims& shorter = a.size() >= b.size() ? b : a;
  for (size_t i = 0; i < shorter.size(); ++i) {
    int64_t& extent = result[result.size() - shorter.size() + i];
    if (extent == 1) {
      extent = shorter[i];
    } else if (shorter[i] != 1 && shorter[i] != extent) {
      return std::nullopt;
    }
  }
  return result;
}

Dims identity_permutation(size_t rank) {
  Dims axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Dims move_to_end(size_t rank, const Dims& axes) {
  Dims order = identity_permutation(rank);
  std::erase_if(order, [&](int64_t axis) { return std::ranges::count(axes, axis) > 0; });
  order.insert(order.end(), axes.begin(), axes.end());
  return order;
}

Dims select(const Dims& dims, const Dims& axes) {
  Dims selected;
  selected.reserve(axes.size());
  for (const int64_t axis : axes) selected.push_back(dims[axis]);
  return selected;
}

std::string shape_text(const Dims& shape) { return shape.empty() ? "scalar" : joined(shape, "x"); }

std::string list_text(const Dims& dims) { return joined(dims, ","); }

Dims parse_dims(std::string_view text) {
  std::string list = lowercase(trim(text));
  if (list == "scalar") return {};
  const bool bracketed = (list.starts_with('[') && list.ends_with(']')) ||
                         (list.starts_with('(') && list.ends_with(')'));
  if (bracketed) list = list.substr(1, list.size() - 2);
  std::ranges::replace(list, 'x', ',');
  const std::vector<std::string> parts = split(list, ',');
  Dims dims;
  try {
    for (const std::string& part : parts) dims.push_back(parse_int(part));
  } catch (const Error&) {
    throw Error("'{}' is not a list of integers such as 33x257 or [33, 257]", text);
  }
  return dims;
}

Dims parse_shape(std::string_view text) {
  Dims shape = parse_dims(text);
  require_legal_shape(shape);
  return shape;
}

BoxGrid::BoxGrid(Box box, Dims extents)
    : box_(std::move(box)), extents_(std::move(extents)), counts_(extents_.size()) {
  for (size_t axis = 0; axis < counts_.size(); ++axis) {
    extents_[axis] = std::max<int64_t>(extents_[axis], 1);
    counts_[axis] = ceil_div(box_.shape[axis], extents_[axis]);
  }
  size_ = element_count(counts_);
}

Box BoxGrid::operator[](int64_t index) const {
  Box piece{unravel(index, counts_), extents_};
  for (size_t axis = 0; axis < counts_.size(); ++axis) {
    const int64_t start = piece.starts[axis] * extents_[axis];
    piece.starts[axis] = box_.starts[axis] + start;
    piece.shape[axis] = std::min(extents_[axis], box_.shape[axis] - start);
  }
  return piece;
}

}  // namespace optest
