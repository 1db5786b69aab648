// Reading and checking patterns. pattern_fill.cc draws their values.

#include "optest/op/pattern.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <span>
#include <utility>

#include "optest/base/names.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

constexpr Names<Pattern::Kind, 12> kPatternNames{
    "data pattern",
    {"uniform", "normal", "loguniform", "values", "arange", "bits", "every", "special", "distinct",
     "mix", "near", "spread"}};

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
  if (is_float(dtype)) return;
  require_fit(pattern, low, dtype);
  // The upper bound is left out, so it may lie one past the type's greatest value.
  if (!Number(high.real() - 1).fits(dtype)) require_fit(pattern, high, dtype);
}

bool takes_a_list(Pattern::Kind kind) {
  using enum Pattern::Kind;
  return kind == kValues || kind == kMix || kind == kNear;
}

// What stands between the brackets of "name(a, b)".
std::vector<std::string> arguments_of(std::string_view call) {
  const size_t open = call.find('(');
  if (open == std::string_view::npos) return {};
  if (!call.ends_with(')')) throw Error("'{}' lacks its ')'", call);
  return split(call.substr(open + 1, call.size() - open - 2), ',');
}

Pattern parse_base(std::string_view text) {
  using Kind = Pattern::Kind;
  const std::vector<std::string> arguments = arguments_of(text);
  const std::string_view name = trim(text.substr(0, text.find('(')));
  if (name.find_first_of("+-.0123456789") == 0 || name == "nan" || name == "inf") {
    return Pattern::constant(Number::parse(text));
  }

  const Kind kind = name == "constant" ? Kind::kValues : kPatternNames.parse(name);
  Pattern pattern{kind, {}};
  for (const std::string& part : arguments) pattern.arguments.push_back(Number::parse(part));
  if (arguments.empty() && (kind == Kind::kNormal || kind == Kind::kArange)) {
    pattern.arguments = {0, 1};
  }
  const size_t given = pattern.arguments.size();
  if (takes_a_list(kind)) {
    if (given == 0) throw Error("'{}' needs at least one number", text);
    return pattern;
  }
  size_t wanted = kind == Kind::kBits || kind == Kind::kSpecial ? 0 : 2;
  if (kind == Kind::kEvery) wanted = std::min<size_t>(given, 1);
  if (given != wanted) throw Error("'{}' takes {} numbers", text, wanted);
  return pattern;
}

PlantedValue parse_plant(std::string_view text) {
  const std::vector<std::string> parts = arguments_of(text);
  if (parts.empty()) throw Error("'{}' needs a value, and then where to put it", text);
  const auto index = [&](std::string_view digits) {
    constexpr int64_t kFarthest = int64_t{1} << 62;
    return std::clamp(parse_int(trim(digits)), -kFarthest, kFarthest);
  };
  PlantedValue plant{Number::parse(parts[0])};
  for (const std::string_view part : std::span(parts).subspan(1)) {
    const size_t colon = part.find(':');
    if (colon == std::string_view::npos) {
      plant.spans.emplace_back(index(part));
    } else {
      plant.spans.emplace_back(
          colon == 0 ? 0 : index(part.substr(0, colon)),
          part.ends_with(':') ? std::nullopt : std::optional(index(part.substr(colon + 1))));
    }
  }
  return plant;
}

std::string plant_text(const PlantedValue& plant) {
  std::string text = " put(" + plant.value.text();
  for (const PlantedValue::Span& span : plant.spans) {
    text += span.end == PlantedValue::Span(span.begin).end
                ? fmt::format(",{}", span.begin)
                : fmt::format(",{}:{}", span.begin == 0 ? "" : std::to_string(span.begin),
                              span.end ? std::to_string(*span.end) : "");
  }
  return text + ")";
}

}  // namespace

Box PlantedValue::box_in(const Dims& shape) const {
  Box box = Box::whole(shape);
  for (size_t back = 1; back <= std::min(shape.size(), spans.size()); ++back) {
    const size_t axis = shape.size() - back;
    const Span& span = spans[spans.size() - back];
    const auto bound = [&](int64_t index) {
      return std::clamp<int64_t>(index < 0 ? index + shape[axis] : index, 0, shape[axis]);
    };
    box.starts[axis] = bound(span.begin);
    box.shape[axis] =
        std::max<int64_t>(bound(span.end.value_or(shape[axis])) - box.starts[axis], 0);
  }
  return box;
}

std::vector<Number> edge_values(DType dtype) {
  std::vector<Number> numbers;
  if (is_float(dtype)) {
    const NumberFormat& format = format_of(dtype);
    const double normal = power_of_two(format.min_exponent);
    const double least = ulp_at(0, format);
    for (const double x : {0.0, least, normal - least, normal, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0,
                           format.max, std::numeric_limits<double>::infinity()}) {
      numbers.insert(numbers.end(), {x, -x});
    }
    numbers.emplace_back(std::numeric_limits<double>::quiet_NaN());
  } else {
    numbers = {0, 1, 2, -1, integer_min(dtype), integer_min(dtype) + 1, integer_max(dtype)};
    // Where float16, float32 and double run out of bits.
    for (const int bits : {11, 24, 53}) numbers.emplace_back((int64_t{1} << bits) + 1);
  }
  std::erase_if(numbers, [&](const Number& number) { return !number.fits(dtype); });
  return numbers;
}

Pattern Pattern::with(const std::vector<PlantedValue>& more) const {
  Pattern planted = *this;
  planted.plants.insert(planted.plants.end(), more.begin(), more.end());
  return planted;
}

Pattern Pattern::parse(std::string_view text) {
  const std::string lowered = lowercase(text);
  const std::string_view whole = lowered;
  size_t next = whole.find("put(");
  Pattern pattern = parse_base(trim(whole.substr(0, next)));
  while (next != std::string_view::npos) {
    const size_t start = std::exchange(next, whole.find("put(", next + 1));
    pattern.plants.push_back(parse_plant(trim(whole.substr(start, next - start))));
  }
  return pattern;
}

std::string Pattern::text() const {
  std::vector<std::string> parts;
  parts.reserve(arguments.size());
  for (const Number& argument : arguments) parts.push_back(argument.text());
  std::string text(kPatternNames[kind]);
  if (!parts.empty()) text += "(" + join(parts, ",") + ")";
  for (const PlantedValue& plant : plants) text += plant_text(plant);
  return text;
}

void Pattern::check(DType dtype) const {
  for (const PlantedValue& plant : plants) require_fit(*this, plant.value, dtype);
  if (kind == Kind::kEvery && !arguments.empty()) {
    require_fit(*this, arguments[0], bits_type(dtype));
  }
  if (kind == Kind::kSpread &&
      (arguments[0].real() <= 0 || arguments[0].real() > arguments[1].real())) {
    throw Error("{} needs positive bounds, the lower first", text());
  }
  if (takes_a_list(kind)) {
    for (const Number& value : arguments) require_fit(Pattern::constant(value), value, dtype);
  }
  if (kind == Kind::kUniform) check_uniform(*this, dtype);
  if (kind == Kind::kNormal && !(arguments[1].real() >= 0)) {
    throw Error("{} needs a deviation of 0 or more", text());
  }
  if (kind == Kind::kLogUniform || kind == Kind::kSpread) {
    const double ratio = arguments[0].real() / arguments[1].real();
    if (!std::isnormal(ratio) || ratio < 0) {
      throw Error("{} needs finite, nonzero bounds of one sign", text());
    }
  }
  if (kind == Kind::kArange && !is_float(dtype)) {
    require_fit(*this, arguments[0], dtype);
    require_fit(*this, arguments[1], DType::kInt64);
  }
  if (kind == Kind::kDistinct) {
    const bool whole = arguments[0].fits(DType::kInt64) && arguments[1].fits(DType::kInt64);
    if (!is_integer(dtype) || !whole || arguments[1].bits() < 1) {
      throw Error("{} needs an integer type, a whole axis and a positive count", text());
    }
  }
}

}  // namespace optest
