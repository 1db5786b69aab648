#include "optest/tensor/dtype.h"

#include <string>
#include <utility>

#include "optest/base/error.h"
#include "optest/base/text.h"

namespace optest {

using enum DType;

DType bits_type(DType dtype) {
  for (const DType candidate : {kUInt4, kUInt8, kUInt16, kUInt32, kUInt64}) {
    if (bits_of(candidate) == bits_of(dtype)) return candidate;
  }
  throw std::logic_error("no unsigned type has that width");
}

DType parse_dtype(std::string_view name) {
  static const std::vector<std::pair<std::string_view, DType>> aliases = {
      {"fp16", kFloat16}, {"f16", kFloat16}, {"half", kFloat16},   {"bf16", kBFloat16},
      {"fp32", kFloat32}, {"f32", kFloat32}, {"float", kFloat32},  {"single", kFloat32},
      {"fp64", kFloat64}, {"f64", kFloat64}, {"double", kFloat64}, {"i8", kInt8},
      {"i16", kInt16},    {"i32", kInt32},   {"i64", kInt64},      {"u8", kUInt8},
      {"u16", kUInt16},   {"u32", kUInt32},  {"u64", kUInt64},     {"long", kInt64},
  };
  // As ONNX and CANN spell them. "fp8" alone would be a guess.
  static const std::vector<std::pair<std::string_view, DType>> narrow_aliases = {
      {"float8e4m3fn", kFloat8E4M3Fn},
      {"float8e5m2", kFloat8E5M2},
      {"float8e4m3fnuz", kFloat8E4M3Fnuz},
      {"float8e5m2fnuz", kFloat8E5M2Fnuz},
      {"float8e8m0", kFloat8E8M0Fnu},
      {"float8_e8m0", kFloat8E8M0Fnu},
      {"float4e2m1", kFloat4E2M1Fn},
      {"float4_e2m1", kFloat4E2M1Fn},
      {"hif8", kHiFloat8},
  };
  const std::string word = lowercase(trim(name));
  for (const auto* table : {&aliases, &narrow_aliases}) {
    for (const auto& [alias, dtype] : *table) {
      if (alias == word) return dtype;
    }
  }
  std::vector<std::string> known;
  for (const DType dtype : known_types()) {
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

DTypes float8_types() { return {kFloat8E4M3Fn, kFloat8E5M2, kFloat8E4M3Fnuz, kFloat8E5M2Fnuz}; }

DTypes narrow_types() {
  DTypes types;
  for (size_t i = 0; i < kDTypeCount; ++i) {
    if (const auto dtype = static_cast<DType>(i); is_narrow(dtype)) types.push_back(dtype);
  }
  return types;
}

DTypes known_types() { return all_types() + narrow_types(); }

DTypes operator+(DTypes a, const DTypes& b) {
  for (const DType dtype : b) a.push_back(dtype);
  return a;
}

}  // namespace optest
