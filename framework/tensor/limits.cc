#include "optest/tensor/limits.h"

#include <algorithm>

#include "optest/base/error.h"
#include "optest/base/quoting.h"

namespace optest {

void require_legal_shape(const Dims& shape) {
  if (shape.size() > kMaxRank) {
    throw Error("the shape {} has rank {}; the limit is {}", shortened(shape_text(shape), 100),
                shape.size(), kMaxRank);
  }
  // An empty shape is held to the limit too, as its other extents still make strides.
  int64_t room = kMaxElements;
  for (const int64_t extent : shape) room /= std::max<int64_t>(extent, 1);
  if (room == 0) {
    throw Error("the shape {} overflows the limit of 2^40 elements", shape_text(shape));
  }
  element_count(shape);
}

void require_modest(const Dims& numbers) {
  for (const int64_t number : numbers) {
    if (number < -kMaxElements || number > kMaxElements) {
      throw Error("{} is beyond the limit of 2^40 elements", number);
    }
  }
}

}  // namespace optest
