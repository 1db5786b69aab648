#pragma once

#include <cstdint>
#include <string>

#include "optest/judge/verdict.h"
#include "optest/tensor/dtype.h"

// Internal: one element of an output, in words.

namespace optest {

// A float with its bits in hexadecimal. An integer exactly, from `bits`.
std::string element_text(DType dtype, double value, int64_t bits);

// "worst [7]: got ..., expected ...", with its error and its operands where they tell something.
std::string worst_text(const Element& worst);

}  // namespace optest
