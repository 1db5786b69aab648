#include "optest/suite/importers/pypto_values.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "optest/base/quoting.h"
#include "optest/base/text.h"

namespace optest::pypto {
namespace {

// An unknown name only skips its row. A cell that is no identifier at all is an error.
[[noreturn]] void refuse_name(std::string_view what, const std::string& text) {
  if (text.empty() || !std::ranges::all_of(text, is_name_character)) {
    throw Error("'{}' is not the name of a {}", text, what);
  }
  throw Unsupported("the {} {} is not supported", what, text);
}

}  // namespace

DType parse_type(const std::string& text) {
  static const std::map<std::string, DType> own_names = {{"fp8e4m3", DType::kFloat8E4M3Fn},
                                                         {"fp8e5m2", DType::kFloat8E5M2},
                                                         {"fp8e8m0", DType::kFloat8E8M0Fnu},
                                                         {"hf8", DType::kHiFloat8},
                                                         {"fp4_e2m1x2", DType::kFloat4E2M1Fn}};
  if (const auto own = own_names.find(lowercase(text)); own != own_names.end()) return own->second;
  try {
    return parse_dtype(text);
  } catch (const Error&) {
    refuse_name("type", text);
  }
}

Arrangement parse_format(const std::string& text) {
  if (lowercase(text) != "nd" && lowercase(text) != "nz") refuse_name("format", text);
  return lowercase(text) == "nz" ? Arrangement::kFractal : Arrangement::kDense;
}

Pattern parse_range(const PyptoCells& row, const std::string& text, DType dtype) {
  const std::vector<Number> bounds = row.bounds(text);
  const Number& low = bounds[0];
  const Number& high = bounds[1];
  Pattern pattern =
      low.text() == high.text() ? Pattern::constant(low) : Pattern::uniform(low, high);
  try {
    pattern.check(dtype);
    for (const Number& bound : {low, high}) {
      if (is_float(dtype) && std::isfinite(bound.real()) && std::isinf(bound.rounded_to(dtype))) {
        throw Error("{} overflows it", bound.text());
      }
    }
  } catch (const Error& error) {
    throw Unsupported("the range {} does not fit {}: {}", text, name_of(dtype), error.what());
  }
  return pattern;
}

}  // namespace optest::pypto
