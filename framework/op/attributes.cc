#include "optest/op/attributes.h"

#include <algorithm>
#include <stdexcept>

#include "optest/base/text.h"
#include "optest/op/refusal.h"

namespace optest {
namespace {

std::vector<Number> parse_integers(std::string_view text) {
  const Dims dims = parse_dims(text);
  return {dims.begin(), dims.end()};
}

std::vector<Number> parse_pair(std::string_view text) {
  text = trim(text);
  if (text.size() > 1 && (text[0] == '(' || text[0] == '[')) text = text.substr(1, text.size() - 2);
  const std::vector<std::string> halves = split(text, ',');
  if (halves.size() != 2) throw Error("'{}' is not a pair such as 0,1", text);
  return {parse_uint(halves[0]), parse_uint(halves[1])};
}

AttributeValue parse_value(const AttributeSpec& spec, std::string_view text) {
  std::string word = lowercase(trim(text));
  switch (spec.kind) {
    case AttributeKind::kBool:
      return parse_bool(text);
    case AttributeKind::kInt:
      return Number(parse_int(text));
    case AttributeKind::kInts:
      return parse_integers(text);
    case AttributeKind::kAxes: {
      if (word == "none") return std::monostate{};
      const std::vector<Number> axes = parse_integers(text);
      return axes.size() == 1 ? AttributeValue(axes[0]) : AttributeValue(axes);
    }
    case AttributeKind::kFloat:
      return Number(parse_double(text));
    case AttributeKind::kNumber:
      return Number::parse(text);
    case AttributeKind::kUInt64:
      return Number(parse_uint(text));
    case AttributeKind::kUInt64Pair:
      return parse_pair(text);
    case AttributeKind::kDType:
      return parse_dtype(text);
    case AttributeKind::kChoice:
      break;
  }
  if (spec.choices.empty()) return std::string(trim(text));
  if (std::ranges::count(spec.choices, word) == 0) {
    throw Error("{}", unknown_name("value", text, spec.choices));
  }
  return word;
}

}  // namespace

AttributeValue AttributeSpec::parse(std::string_view text) const {
  try {
    return parse_value(*this, text);
  } catch (const Error& error) {
    throw Refusal(Cause::kAttribute, "attribute {}: {}", name, error.what());
  }
}

void add_attribute_text(AttributeTexts& texts, std::string_view assignment) {
  const size_t equals = assignment.find('=');
  if (equals == std::string_view::npos) {
    throw Error("'{}' is not of the form NAME=VALUE, such as axis=-1", assignment);
  }
  texts[lowercase(trim(assignment.substr(0, equals)))] = trim(assignment.substr(equals + 1));
}

const AttributeValue& Attributes::operator[](std::string_view name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) {
    throw std::logic_error(fmt::format("the operator has no attribute {}", name));
  }
  return found->second;
}

Dims Attributes::integers(std::string_view name) const {
  if (std::holds_alternative<Number>((*this)[name])) return {integer(name)};
  Dims dims;
  for (const Number& number : std::get<std::vector<Number>>((*this)[name])) {
    dims.push_back(number.bits());
  }
  return dims;
}

}  // namespace optest
