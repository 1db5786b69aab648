#pragma once

#include <array>
#include <cstdint>
#include <limits>
#include <stdexcept>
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
  // The narrow types.
  kFloat8E4M3Fn,
  kFloat8E5M2,
  kFloat8E4M3Fnuz,
  kFloat8E5M2Fnuz,
  kFloat8E8M0Fnu,
  kFloat4E2M1Fn,
  kHiFloat8,
  kInt4,
  kUInt4,
};
inline constexpr size_t kDTypeCount = 22;

enum class NumberKind : uint8_t { kBool, kSigned, kUnsigned, kFloat };

// Which codes of a float format are NaN.
enum class NanCodes : uint8_t {
  kIeee,          // the greatest exponent, with any fraction but zero
  kAllOnes,       // all bits but the sign are set
  kNegativeZero,  // only the sign bit is set, so the format has a single zero
  kNone,
};

struct NumberFormat {
  std::string_view name;
  NumberKind kind;
  int64_t bytes;  // of an element in a Tensor, where a 4-bit one has the low half of a byte
  // Floats only.
  int fraction_bits = 0;  // stored bits, without the leading one; the most, if tapered
  int min_exponent = 0;   // of the least normal number
  int max_exponent = 0;
  double max = 0;

  int bits = static_cast<int>(8 * bytes);  // of an element on a device and in a raw file
  // Floats only.
  NanCodes nan = NanCodes::kIeee;
  bool has_infinity = true;
  bool has_sign = true;  // without one there is no zero either
  // HiFloat8: the fraction shrinks as the exponent moves from 0, and ties round away from zero.
  bool tapered = false;

  constexpr bool has_nan() const { return nan != NanCodes::kNone; }
  constexpr bool has_negative_zero() const { return has_sign && nan != NanCodes::kNegativeZero; }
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
    // After the greatest number: bits, NaN, has_infinity, has_sign, tapered.
    {"float8_e4m3fn", NumberKind::kFloat, 1, 3, -6, 8, 448, 8, NanCodes::kAllOnes, false},
    {"float8_e5m2", NumberKind::kFloat, 1, 2, -14, 15, 57344},
    {"float8_e4m3fnuz", NumberKind::kFloat, 1, 3, -7, 7, 240, 8, NanCodes::kNegativeZero, false},
    {"float8_e5m2fnuz", NumberKind::kFloat, 1, 2, -15, 15, 57344, 8, NanCodes::kNegativeZero,
     false},
    {"float8_e8m0fnu", NumberKind::kFloat, 1, 0, -127, 127, 0x1p127, 8, NanCodes::kAllOnes, false,
     false},
    {"float4_e2m1fn", NumberKind::kFloat, 1, 1, 0, 2, 6, 4, NanCodes::kNone, false},
    {"hifloat8", NumberKind::kFloat, 1, 3, -15, 15, 32768, 8, NanCodes::kNegativeZero, true, true,
     true},
    {.name = "int4", .kind = NumberKind::kSigned, .bytes = 1, .bits = 4},
    {.name = "uint4", .kind = NumberKind::kUnsigned, .bytes = 1, .bits = 4},
}};
static_assert(kNumberFormats.back().bytes > 0, "every type needs its row");

constexpr const NumberFormat& format_of(DType dtype) {
  return kNumberFormats[static_cast<size_t>(dtype)];
}
constexpr std::string_view name_of(DType dtype) { return format_of(dtype).name; }
constexpr int64_t size_of(DType dtype) { return format_of(dtype).bytes; }
constexpr bool is_float(DType dtype) { return format_of(dtype).kind == NumberKind::kFloat; }
constexpr bool is_signed(DType dtype) { return format_of(dtype).kind == NumberKind::kSigned; }
constexpr bool is_integer(DType dtype) { return !is_float(dtype) && dtype != DType::kBool; }
constexpr int bits_of(DType dtype) { return format_of(dtype).bits; }
constexpr bool is_sub_byte(DType dtype) { return bits_of(dtype) < 8; }
// A float of at most 8 bits.
constexpr bool is_minifloat(DType dtype) { return is_float(dtype) && bits_of(dtype) <= 8; }
constexpr bool is_narrow(DType dtype) { return is_minifloat(dtype) || is_sub_byte(dtype); }
// A float of at most 16 bits, which kernels compute in float32 and round at the end.
constexpr bool is_low_precision(DType dtype) { return is_float(dtype) && bits_of(dtype) <= 16; }

// What `count` elements take where sub-byte ones share bytes.
constexpr int64_t packed_bytes(DType dtype, int64_t count) {
  return (count * bits_of(dtype) + 7) / 8;
}

// The range of an integer type or bool.
constexpr uint64_t integer_max(DType dtype) {
  if (dtype == DType::kBool) return 1;
  return ~uint64_t{0} >> (64 - bits_of(dtype) + (is_signed(dtype) ? 1 : 0));
}
constexpr int64_t integer_min(DType dtype) {
  return is_signed(dtype) ? -static_cast<int64_t>(integer_max(dtype)) - 1 : 0;
}

// The greatest finite number of any type.
constexpr double greatest_of(DType dtype) {
  return is_float(dtype) ? format_of(dtype).max : static_cast<double>(integer_max(dtype));
}

// The unsigned integer type of the same width, through which any type moves bit for bit.
DType bits_type(DType dtype);

// Takes NumPy's names and the usual short ones (fp16, half, bf16, ...), in any letter case.
DType parse_dtype(std::string_view name);

using DTypes = std::vector<DType>;
DTypes float_types();  // float32, float16 and bfloat16: float64 is for references
DTypes integer_types();
DTypes all_types();     // all but the narrow ones, which an operator must ask for
DTypes float8_types();  // e4m3 and e5m2, each in both its forms
DTypes narrow_types();
DTypes known_types();  // every DType
DTypes operator+(DTypes a, const DTypes& b);

// Calls visit(T{}) with the C++ type that stores an integer type or bool. For a 4-bit type that is
// the byte which holds it: `widen` gives its value.
template <class Visitor>
void visit_integer(DType dtype, Visitor visit) {
  switch (dtype) {
    case DType::kBool:
    case DType::kUInt8:
    case DType::kInt4:
    case DType::kUInt4:
      return visit(uint8_t{});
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
    case DType::kFloat16:
    case DType::kBFloat16:
    case DType::kFloat32:
    case DType::kFloat64:
    case DType::kFloat8E4M3Fn:
    case DType::kFloat8E5M2:
    case DType::kFloat8E4M3Fnuz:
    case DType::kFloat8E5M2Fnuz:
    case DType::kFloat8E8M0Fnu:
    case DType::kFloat4E2M1Fn:
    case DType::kHiFloat8:
      break;
  }
  throw std::logic_error("a float type was taken for an integer type");
}

// Calls visit(T{}) with the unsigned type of that many bytes.
template <class Visitor>
void visit_size(int64_t bytes, Visitor visit) {
  if (bytes == 1) return visit(uint8_t{});
  if (bytes == 2) return visit(uint16_t{});
  if (bytes == 4) return visit(uint32_t{});
  if (bytes == 8) return visit(uint64_t{});
  throw std::logic_error("no type has that size");
}

}  // namespace optest
