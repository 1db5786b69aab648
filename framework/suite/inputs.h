#pragma once

#include <cstdint>
#include <vector>

#include "optest/suite/case.h"

namespace optest {

// The signature of a legal case, with its outputs. Throws Refusal.
Signature checked_signature(const Case& test);

// Draws or loads the inputs, laid out as the case asks and guarded. The values depend on the
// seed, the operator, and each input's position, type and shape, so all tilings and layouts of a
// case see the same data. With `legal` false, the operator is not asked for its usual data.
std::vector<Tensor> make_inputs(const Case& test, const Signature& signature, uint64_t seed,
                                bool legal = true, const Allocator& allocator = Storage::allocate);

// What the case expects of the output in view, or an absent tensor.
Tensor load_expected(const Case& test, const Signature& signature);

}  // namespace optest
