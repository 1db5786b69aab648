#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <string_view>
#include <vector>

namespace optest {

enum class DType : uint8_t {
  kBool,
  kInt8,
  kUInt8,
  kInt16,
  kUInt16,
  kInt32,
  kUInt32,
  kInt64,
  kUInt64,
  kFloat16,
  kBFloat16,
  kFloat32,
  kFloat64,
};
inline constexpr size_t kDTypeCount = 13;

enum class NumberKind : uint8_t { kBool, kSigned, kUnsigned, kFloat };

struct NumberFormat {
  std::string_view name;
  NumberKind kind;
  int64_t bytes;
  // Floats only.
  int fraction_bits = 0;  // stored bits, without the leading one
  int min_exponent = 0;   // of the least normal number
  int max_exponent = 0;
  double max = 0;
};

inline constexpr std::array<NumberFormat, kDTypeCount> kNumberFormats = {{
    {"bool", NumberKind::kBool, 1},
    {"int8", NumberKind::kSigned, 1},
    {"uint8", NumberKind::kUnsigned, 1},
    {"int16", NumberKind::kSigned, 2},
    {"uint16", NumberKind::kUnsigned, 2},
    {"int32", NumberKind::kSigned, 4},
    {"uint32", NumberKind::kUnsigned, 4},
    {"int64", NumberKind::kSigned, 8},
    {"uint64", NumberKind::kUnsigned, 8},
    {"float16", NumberKind::kFloat, 2, 10, -14, 15, 65504},
    {"bfloat16", NumberKind::kFloat, 2, 7, -126, 127, 0x1.FEp127},
    {"float32", NumberKind::kFloat, 4, 23, -126, 127, std::numeric_limits<float>::max()},
    {"float64", NumberKind::kFloat, 8, 52, -1022, 1023, std::numeric_limits<double>::max()},
}};

constexpr const NumberFormat& format_of(DType dtype) {
  return kNumberFormats[static_cast<size_t>(dtype)];
}
constexpr std::string_view name_of(DType dtype) { return format_of(dtype).name; }
constexpr int64_t size_of(DType dtype) { return format_of(dtype).bytes; }
constexpr bool is_float(DType dtype) { return format_of(dtype).kind == NumberKind::kFloat; }
constexpr bool is_signed(DType dtype) { return format_of(dtype).kind == NumberKind::kSigned; }
constexpr bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::kBool; }

// The range of an integer type or bool.
constexpr uint64_t integer_max(DType dtype) {
  if (dtype == DType::kBool) return 1;
  return ~uint64_t{0} >> (64 - 8 * size_of(dtype) + (is_signed(dtype) ? 1 : 0));
}
constexpr int64_t integer_min(DType dtype) {
  return is_signed(dtype) ? -static_cast<int64_t>(integer_max(dtype)) - 1 : 0;
}

// The unsigned integer type of the same size, through which any type moves bit for bit.
DType bits_type(DType dtype);

// Takes NumPy's names and the usual short ones (fp16, half, bf16, ...), in any letter case.
DType parse_dtype(std::string_view name);

using DTypes = std::vector<DType>;
DTypes float_types();  // float32, float16 and bfloat16: float64 is for references
DTypes integer_types();
DTypes all_types();
DTypes operator+(DTypes a, const DTypes& b);

// Calls visit(T{}) with the C++ type that stores an integer type or bool.
template <class Visitor>
void visit_integer(DType dtype, Visitor visit) {
  switch (dtype) {
    case DType::kInt8:
      return visit(int8_t{});
    case DType::kInt16:
      return visit(int16_t{});
    case DType::kUInt16:
      return visit(uint16_t{});
    case DType::kInt32:
      return visit(int32_t{});
    case DType::kUInt32:
      return visit(uint32_t{});
    case DType::kInt64:
      return visit(int64_t{});
    case DType::kUInt64:
      return visit(uint64_t{});
    default:
      return visit(uint8_t{});
  }
}

// Calls visit(T{}) with the unsigned type of that many bytes.
template <class Visitor>
void visit_size(int64_t bytes, Visitor visit) {
  switch (bytes) {
    case 1:
      return visit(uint8_t{});
    case 2:
      return visit(uint16_t{});
    case 4:
      return visit(uint32_t{});
    default:
      return visit(uint64_t{});
  }
}

}  // namespace optest
