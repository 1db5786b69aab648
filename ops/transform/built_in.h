#pragma once

#include "optest/op/operator.h"

namespace optest::transform {

// Internal: `add` for our own operators, which take the narrow types too. A user's operator does
// not get them, as its kernel and reference may have been written without them in mind.
bool add_with_narrow_types(Operator op);

}  // namespace optest::transform
