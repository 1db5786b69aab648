#include "optest/suite/placement.h"

#include <algorithm>

#include "optest/base/integers.h"

namespace optest {
namespace {

Dims arranged_strides(Arrangement arrangement, Dims shape) {
  if (shape.empty()) return {};
  if (arrangement == Arrangement::kTransposed) std::ranges::reverse(shape);
  if (arrangement == Arrangement::kPadded) shape.back() = checked_add(shape.back(), 3);
  Dims strides = dense_strides(shape);
  if (arrangement == Arrangement::kTransposed) std::ranges::reverse(strides);
  if (arrangement == Arrangement::kRepeated) strides.front() = 0;
  for (int64_t& stride : strides) {
    if (arrangement == Arrangement::kStepped) stride = checked_mul(stride, 2);
    if (arrangement == Arrangement::kReversed) stride = -stride;
  }
  return strides;
}

}  // namespace

Layout Placement::layout_of(const Dims& shape) const {
  if (strides && strides->size() != shape.size()) {
    throw Error("the strides {} are not one for each axis of {}", list_text(*strides),
                shape_text(shape));
  }
  Layout layout{shape, strides ? *strides : arranged_strides(arrangement, shape)};
  layout.offset = checked_add(offset, checked_mul(layout.footprint().begin, -1));
  return layout;
}

std::string Placement::text() const {
  std::string text = strides ? fmt::format("strides({})", list_text(*strides))
                             : std::string(kArrangementNames[arrangement]);
  return offset == 0 ? text : fmt::format("{}+{}", text, offset);
}

}  // namespace optest
