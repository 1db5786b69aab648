#include "optest/problem/argument_layouts.h"

#include <algorithm>
#include <array>

#include "optest/base/integers.h"

namespace optest {
namespace {

using enum ArgumentLayout;

// Of a tensor whose axes lie in memory in that order, the outermost first.
Dims strides_in_order(const Dims& shape, const Dims& order) {
  const Dims packed = dense_strides(select(shape, order));
  Dims strides(shape.size());
  for (size_t i = 0; i < order.size(); ++i) strides[order[i]] = packed[i];
  return strides;
}

Dims strides_of(ArgumentLayout layout, Dims shape, int64_t position) {
  const size_t rank = shape.size();
  Dims order = identity_permutation(rank);
  if (layout == kTransposed && rank >= 2) std::swap(order[rank - 2], order[rank - 1]);
  if (layout == kSwapped && rank >= 3) std::swap(order[rank - 3], order[rank - 2]);
  if (layout == kChannelsLast && rank >= 3) order = move_to_end(rank, {1});
  if (layout == kSliced && rank >= 1) {
    shape.back() = round_up(shape.back(), 16) + 16 * (position + 1);
  }
  if (layout == kPadded && rank >= 1) shape.back() += 2 * position + 1;
  Dims strides = strides_in_order(shape, order);
  for (size_t axis = 0; axis < rank; ++axis) {
    if (layout == kStepped || (layout == kSpaced && axis == 0)) strides[axis] *= 2;
    if (layout == kOddUnits && shape[axis] == 1) strides[axis] = 7 + 2 * position;
  }
  return strides;
}

}  // namespace

bool suits(ArgumentLayout layout, const Dims& shape) {
  const size_t rank = shape.size();
  const int64_t size = element_count(shape);
  if (size == 0) return false;
  if (layout == kOffset) return true;
  if (layout == kOddUnits) return std::ranges::count(shape, 1) > 0;
  if (layout == kBroadcast) return rank >= 2 && shape[0] > 1;
  if (layout == kScalar) return size > 1;
  if ((layout == kSpaced && rank < 3) || (layout == kChannelsLast && rank < 4)) return false;
  return !Layout{shape, strides_of(layout, shape, 0)}.is_dense();
}

size_t repeated_axes(ArgumentLayout layout) {
  return layout == kScalar ? kMaxRank : layout == kBroadcast ? 1 : 0;
}

Placement placement_of(ArgumentLayout layout, const Dims& shape, size_t position) {
  return {.strides = strides_of(layout, shape, static_cast<int64_t>(position)),
          .offset = layout == kOffset ? 1 : 0};
}

std::string layout_phrase(ArgumentLayout layout) {
  constexpr std::array kPhrases = {"is transposed in its last two axes",
                                   "has the two axes before its last swapped in memory",
                                   "is channels-last",
                                   "takes every second element of its last axis",
                                   "is a slice of wider rows",
                                   "has a few spare elements after each row",
                                   "takes every second entry of its first axis",
                                   "starts one element past an aligned address",
                                   "has odd strides on its axes of extent 1",
                                   "has stride 0 on its first axis",
                                   "is one value, expanded with strides of 0"};
  return kPhrases.at(static_cast<size_t>(layout));
}

}  // namespace optest
