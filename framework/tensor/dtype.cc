#include "optest/tensor/dtype.h"

#include <string>
#include <utility>

#include "optest/base/error.h"
#include "optest/base/text.h"

namespace optest {

using enum DType;

DType bits_type(DType dtype) {
  switch (size_of(dtype)) {
    case 1:
      return kUInt8;
    case 2:
      return kUInt16;
    case 4:
      return kUInt32;
    default:
      return kUInt64;
  }
}

DType parse_dtype(std::string_view name) {
  static const std::vector<std::pair<std::string_view, DType>> aliases = {
      {"fp16", kFloat16}, {"f16", kFloat16}, {"half", kFloat16},   {"bf16", kBFloat16},
      {"fp32", kFloat32}, {"f32", kFloat32}, {"float", kFloat32},  {"single", kFloat32},
      {"fp64", kFloat64}, {"f64", kFloat64}, {"double", kFloat64}, {"i8", kInt8},
      {"i16", kInt16},    {"i32", kInt32},   {"i64", kInt64},      {"u8", kUInt8},
      {"u16", kUInt16},   {"u32", kUInt32},  {"u64", kUInt64},     {"long", kInt64},
  };
  const std::string word = lowercase(trim(name));
  for (const auto& [alias, dtype] : aliases) {
    if (alias == word) return dtype;
  }
  std::vector<std::string> known;
  for (const DType dtype : all_types()) {
    if (name_of(dtype) == word) return dtype;
    known.emplace_back(name_of(dtype));
  }
  throw Error("{}", unknown_name("type", name, known));
}

DTypes float_types() { return {kFloat32, kFloat16, kBFloat16}; }

DTypes integer_types() {
  return {kInt8, kUInt8, kInt16, kUInt16, kInt32, kUInt32, kInt64, kUInt64};
}

DTypes all_types() { return float_types() + integer_types() + DTypes{kBool, kFloat64}; }

DTypes operator+(DTypes a, const DTypes& b) {
  for (const DType dtype : b) a.push_back(dtype);
  return a;
}

}  // namespace optest
