#pragma once

#include <string_view>

#include "optest/op/operator.h"

// The skeleton of the transform family, which moves elements of any type bit for bit.

namespace optest::transform {

// Registers it, with the family, its types and its rule filled in.
bool add(Operator op);

// An attribute that needs one entry for each axis of the first input. Throws Refusal.
Dims per_axis(const Signature& signature, std::string_view name);

// The work of an operator that reads only what it writes.
Work reading_the_output(const Signature& signature);

}  // namespace optest::transform
