#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "optest/tensor/dtype.h"
#include "optest/tensor/number.h"
#include "optest/tensor/shape.h"

namespace optest {

struct Signature;

enum class AttributeKind : uint8_t {
  kBool,
  kInt,
  kInts,
  kAxes,  // an integer, several, or none
  kFloat,
  kNumber,  // an element of the operator's type
  kUInt64,
  kUInt64Pair,
  kChoice,
  kDType,
};

// Attributes as a user writes them: "axis" -> "0,2".
using AttributeTexts = std::map<std::string, std::string, std::less<>>;

using AttributeValue =
    std::variant<std::monostate, bool, Number, std::vector<Number>, std::string, DType>;

struct AttributeSpec {
  std::string name;
  AttributeKind kind;
  std::optional<std::string> default_text;
  std::vector<std::string> choices;  // any text, if there are none
  // A default that depends on the inputs, or on the attributes before this one.
  std::function<std::string(const Signature&)> derive_default;

  bool required() const { return !default_text && !derive_default; }
  // Throws Refusal.
  AttributeValue parse(std::string_view text) const;
};

// Splits "axis=0,2" and adds it. Throws Error if it has no "=".
void add_attribute_text(AttributeTexts& texts, std::string_view assignment);

// Every attribute of one call, parsed, with the defaults filled in.
class Attributes {
 public:
  void set(const std::string& name, AttributeValue value) { values_[name] = std::move(value); }
  const AttributeValue& operator[](std::string_view name) const;

  bool is_none(std::string_view name) const { return (*this)[name].index() == 0; }
  bool flag(std::string_view name) const { return std::get<bool>((*this)[name]); }
  Number number(std::string_view name) const { return std::get<Number>((*this)[name]); }
  int64_t integer(std::string_view name) const { return number(name).bits(); }
  double real(std::string_view name) const { return number(name).real(); }
  DType dtype(std::string_view name) const { return std::get<DType>((*this)[name]); }
  const std::string& choice(std::string_view name) const {
    return std::get<std::string>((*this)[name]);
  }
  // A single integer counts as a list of one.
  Dims integers(std::string_view name) const;

 private:
  std::map<std::string, AttributeValue, std::less<>> values_;
};

}  // namespace optest
