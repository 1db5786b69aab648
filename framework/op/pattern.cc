// Reading and checking patterns. pattern_fill.cc draws their values.

#include "optest/op/pattern.h"

#include <cmath>

#include "optest/base/names.h"

namespace optest {
namespace {

constexpr Names<Pattern::Kind, 9> kPatternNames{"data pattern",
                                                {"uniform", "normal", "loguniform", "values",
                                                 "arange", "bits", "every", "special", "distinct"}};

void require_fit(const Pattern& pattern, const Number& number, DType dtype) {
  if (number.fits(dtype)) return;
  throw Error("{} in {} is not a value of {}", number.text(), pattern.text(), name_of(dtype));
}

void check_uniform(const Pattern& pattern, DType dtype) {
  const Number& low = pattern.arguments[0];
  const Number& high = pattern.arguments[1];
  if (!std::isfinite(high.real() - low.real()) || low.real() > high.real()) {
    throw Error("{} needs finite bounds, the lower first", pattern.text());
  }
  require_fit(pattern, low, dtype);
  // The upper bound is left out, so it may lie one past the type's greatest value.
  if (!Number(high.real() - 1).fits(dtype)) require_fit(pattern, high, dtype);
}

}  // namespace

Pattern Pattern::parse(std::string_view text) {
  const std::string whole = lowercase(trim(text));
  const size_t open = whole.find('(');
  if (open != std::string::npos && !whole.ends_with(')')) throw Error("'{}' lacks its ')'", text);
  const std::string_view name = trim(std::string_view(whole).substr(0, open));
  if (name.find_first_of("+-.0123456789") == 0 || name == "nan" || name == "inf") {
    return constant(Number::parse(whole));
  }

  Pattern pattern{name == "constant" ? Kind::kValues : kPatternNames.parse(name), {}};
  if (open != std::string::npos) {
    for (const std::string& part : split(whole.substr(open + 1, whole.size() - open - 2), ',')) {
      pattern.arguments.push_back(Number::parse(part));
    }
  }
  const Kind kind = pattern.kind;
  if (pattern.arguments.empty() && (kind == Kind::kNormal || kind == Kind::kArange)) {
    pattern.arguments = {0, 1};
  }
  const size_t given = pattern.arguments.size();
  const size_t wanted =
      kind == Kind::kBits || kind == Kind::kEvery || kind == Kind::kSpecial ? 0 : 2;
  if (kind == Kind::kValues && given == 0) throw Error("'{}' needs at least one number", text);
  if (kind != Kind::kValues && given != wanted) throw Error("'{}' takes {} numbers", text, wanted);
  return pattern;
}

std::string Pattern::text() const {
  if (arguments.empty()) return std::string(kPatternNames[kind]);
  std::vector<std::string> parts;
  parts.reserve(arguments.size());
  for (const Number& argument : arguments) parts.push_back(argument.text());
  return fmt::format("{}({})", kPatternNames[kind], join(parts, ","));
}

void Pattern::check(DType dtype) const {
  if (kind == Kind::kValues) {
    for (const Number& value : arguments) require_fit(Pattern::constant(value), value, dtype);
  }
  if (kind == Kind::kUniform) check_uniform(*this, dtype);
  if (kind == Kind::kNormal && !(arguments[1].real() >= 0)) {
    throw Error("{} needs a deviation of 0 or more", text());
  }
  if (kind == Kind::kLogUniform) {
    const double ratio = arguments[0].real() / arguments[1].real();
    if (!std::isnormal(ratio) || ratio < 0) {
      throw Error("{} needs finite, nonzero bounds of one sign", text());
    }
  }
  if (kind == Kind::kArange && !is_float(dtype)) {
    require_fit(*this, arguments[0], dtype);
    require_fit(*this, arguments[1], DType::kInt64);
  }
  if (kind == Kind::kDistinct && (!is_integer(dtype) || arguments[1].real() < 1)) {
    throw Error("{} needs an integer type and a positive count", text());
  }
}

}  // namespace optest
