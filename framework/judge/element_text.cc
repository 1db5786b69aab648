#include "optest/judge/element_text.h"

#include <fmt/format.h>

#include <cmath>

#include "optest/tensor/number.h"

namespace optest {

std::string element_text(DType dtype, double value, int64_t bits) {
  if (!is_float(dtype)) return Number::of_integer(dtype, bits).text();
  return fmt::format("{:.9g} (0x{:0{}x})", value, Number(value).encode(dtype), bits_of(dtype) / 4);
}

std::string worst_text(const Element& worst) {
  std::string line = fmt::format("worst [{}]: got {}, expected {}", list_text(worst.index),
                                 worst.got_text, worst.expected_text);
  const double error = std::abs(worst.got - worst.expected);
  if (std::isfinite(error) && error > worst.limit && worst.limit > 0) {
    line += fmt::format("; off by {:.3g}, limit {:.3g}", error, worst.limit);
  }
  return worst.operands.empty() ? line : fmt::format("{}; for {}", line, worst.operands);
}

}  // namespace optest
