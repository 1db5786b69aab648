#pragma once

#include "optest/ops/elementwise/elementwise.h"

namespace optest::elementwise {

// Internal: `add` for a name that came after the first release, and so gives way to a user's own.
bool add_built_in(const Description& description);

// Internal: for `Description::adjust`, of an operator whose result is a bool.
void give_bool(Operator& op);

}  // namespace optest::elementwise
