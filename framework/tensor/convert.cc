#include "optest/tensor/convert.h"

#ifdef __x86_64__
#include <immintrin.h>
#endif

#include <cmath>
#include <stdexcept>
#include <type_traits>

#include "optest/base/simd.h"
#include "optest/tensor/half.h"
#include "optest/tensor/minifloat.h"
#include "optest/tensor/rounding.h"

namespace optest {
namespace {

template <class From, class To, class Convert>
void map(const void* from, void* to, size_t count, Convert convert) {
  vectorised([=] {
    const auto* in = static_cast<const From*>(from);
    auto* out = static_cast<To*>(to);
    for (size_t i = 0; i < count; ++i) out[i] = static_cast<To>(convert(in[i]));
  });
}

constexpr auto kSame = [](auto value) { return value; };

// The host's float16 instructions convert whole groups of eight, and return how far they got.
// Highway's portable versions lose infinities and truncate, so they can't stand in.
#ifdef __x86_64__
template <class Wide>
[[gnu::target("avx2,f16c")]] size_t widen_by_host(const uint16_t* in, Wide* out, size_t count) {
  for (size_t i = 0; i + 8 <= count; i += 8) {
    const __m256 wide = _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(in + i)));
    if constexpr (std::is_same_v<Wide, float>) {
      _mm256_storeu_ps(out + i, wide);
    } else {
      _mm256_storeu_pd(out + i, _mm256_cvtps_pd(_mm256_castps256_ps128(wide)));
      _mm256_storeu_pd(out + i + 4, _mm256_cvtps_pd(_mm256_extractf128_ps(wide, 1)));
    }
  }
  return count / 8 * 8;
}

[[gnu::target("avx2,f16c")]] size_t narrow_by_host(const float* in, uint16_t* out, size_t count) {
  for (size_t i = 0; i + 8 <= count; i += 8) {
    _mm_storeu_si128(reinterpret_cast<__m128i*>(out + i),
                     _mm256_cvtps_ph(_mm256_loadu_ps(in + i), _MM_FROUND_TO_NEAREST_INT));
  }
  return count / 8 * 8;
}
#endif

template <class Wide>
void widen_float16(const uint16_t* in, Wide* out, size_t count) {
  size_t done = 0;
#ifdef __x86_64__
  if (vector_width() != VectorWidth::kBaseline) done = widen_by_host(in, out, count);
#endif
  map<uint16_t, Wide>(in + done, out + done, count - done,
                      [](uint16_t bits) { return float16_to_float(bits); });
}

// To a float that narrows without a second rounding.
template <DType Narrow>
float prepare(double value) {
  return static_cast<float>(round_to_grid(value, format_of(Narrow)));
}
template <DType Narrow>
float prepare(float value) {
  return value;
}

template <class Wide>
void narrow_float16(const Wide* in, uint16_t* out, size_t count) {
  size_t done = 0;
#ifdef __x86_64__
  if constexpr (std::is_same_v<Wide, float>) {
    if (vector_width() != VectorWidth::kBaseline) done = narrow_by_host(in, out, count);
  }
#endif
  map<Wide, uint16_t>(in + done, out + done, count - done,
                      [](Wide x) { return float_to_float16(prepare<DType::kFloat16>(x)); });
}

template <class Wide>
void widen_integers(DType dtype, const void* packed, std::span<Wide> values) {
  if (is_sub_byte(dtype)) {
    const int sign = is_signed(dtype) ? 8 : 0;
    return map<uint8_t, Wide>(packed, values.data(), values.size(),
                              [sign](uint8_t byte) { return ((byte & 0xF) ^ sign) - sign; });
  }
  visit_integer(dtype,
                [&]<class T>(T) { map<T, Wide>(packed, values.data(), values.size(), kSame); });
}

template <class Wide>
void widen_to_float(DType dtype, const void* packed, std::span<Wide> values) {
  switch (dtype) {
    case DType::kFloat16:
      return widen_float16(static_cast<const uint16_t*>(packed), values.data(), values.size());
    case DType::kBFloat16:
      return map<uint16_t, Wide>(packed, values.data(), values.size(),
                                 [](uint16_t bits) { return bfloat16_to_float(bits); });
    case DType::kFloat32:
      return map<float, Wide>(packed, values.data(), values.size(), kSame);
    case DType::kFloat64:
      return map<double, Wide>(packed, values.data(), values.size(), kSame);
    case DType::kFloat8E4M3Fn:
    case DType::kFloat8E5M2:
    case DType::kFloat8E4M3Fnuz:
    case DType::kFloat8E5M2Fnuz:
    case DType::kFloat8E8M0Fnu:
    case DType::kFloat4E2M1Fn:
    case DType::kHiFloat8:
      return map<uint8_t, Wide>(
          packed, values.data(), values.size(),
          [&codec = Minifloat::of(dtype)](uint8_t code) { return codec.decode(code); });
    case DType::kBool:
    case DType::kInt4:
    case DType::kUInt4:
    case DType::kInt8:
    case DType::kUInt8:
    case DType::kInt16:
    case DType::kUInt16:
    case DType::kInt32:
    case DType::kUInt32:
    case DType::kInt64:
    case DType::kUInt64:
      return widen_integers(dtype, packed, values);
  }
}

template <class Wide>
void narrow_from_float(std::span<const Wide> values, DType dtype, void* packed) {
  switch (dtype) {
    case DType::kFloat16:
      return narrow_float16(values.data(), static_cast<uint16_t*>(packed), values.size());
    case DType::kBFloat16:
      return map<Wide, uint16_t>(values.data(), packed, values.size(), [](Wide x) {
        return float_to_bfloat16(prepare<DType::kBFloat16>(x));
      });
    case DType::kFloat32:
      return map<Wide, float>(values.data(), packed, values.size(), kSame);
    case DType::kFloat64:
      return map<Wide, double>(values.data(), packed, values.size(), kSame);
    case DType::kFloat8E4M3Fn:
    case DType::kFloat8E5M2:
    case DType::kFloat8E4M3Fnuz:
    case DType::kFloat8E5M2Fnuz:
    case DType::kFloat8E8M0Fnu:
    case DType::kFloat4E2M1Fn:
    case DType::kHiFloat8:
      return map<Wide, uint8_t>(
          values.data(), packed, values.size(),
          [&codec = Minifloat::of(dtype)](Wide x) { return codec.encode(x); });
    case DType::kBool:
    case DType::kInt4:
    case DType::kUInt4:
    case DType::kInt8:
    case DType::kUInt8:
    case DType::kInt16:
    case DType::kUInt16:
    case DType::kInt32:
    case DType::kUInt32:
    case DType::kInt64:
    case DType::kUInt64:
      return visit_integer(dtype, [&]<class T>(T) {
        const int64_t mask = is_sub_byte(dtype) ? 0xF : -1;
        T* out = static_cast<T*>(packed);
        for (const Wide value : values) *out++ = static_cast<T>(saturate_to(dtype, value) & mask);
      });
  }
}

}  // namespace

void widen(DType dtype, const void* packed, std::span<double> values) {
  widen_to_float(dtype, packed, values);
}

void widen(DType dtype, const void* packed, std::span<float> values) {
  widen_to_float(dtype, packed, values);
}

void widen(DType dtype, const void* packed, std::span<int64_t> values) {
  if (is_float(dtype)) throw std::logic_error("a float tensor was read as integers");
  widen_integers(dtype, packed, values);
}

void narrow(std::span<const double> values, DType dtype, void* packed) {
  narrow_from_float(values, dtype, packed);
}

void narrow(std::span<const float> values, DType dtype, void* packed) {
  narrow_from_float(values, dtype, packed);
}

void narrow(std::span<const int64_t> values, DType dtype, void* packed) {
  if (is_float(dtype)) throw std::logic_error("integers were written to a float tensor");
  if (dtype == DType::kBool) {
    map<int64_t, uint8_t>(values.data(), packed, values.size(), [](int64_t x) { return x != 0; });
    return;
  }
  if (is_sub_byte(dtype)) {
    map<int64_t, uint8_t>(values.data(), packed, values.size(), [](int64_t x) { return x & 0xF; });
    return;
  }
  visit_size(size_of(dtype),
             [&]<class T>(T) { map<int64_t, T>(values.data(), packed, values.size(), kSame); });
}

int64_t wrap_to(DType dtype, int64_t value) {
  if (dtype == DType::kBool) return value != 0 ? 1 : 0;
  const int64_t spare = 64 - bits_of(dtype);
  const uint64_t top = static_cast<uint64_t>(value) << spare;
  return is_signed(dtype) ? static_cast<int64_t>(top) >> spare : static_cast<int64_t>(top >> spare);
}

int64_t saturate_to(DType dtype, double value) {
  if (dtype == DType::kBool) return value != 0 ? 1 : 0;
  if (std::isnan(value)) return 0;
  if (value <= static_cast<double>(integer_min(dtype))) return integer_min(dtype);
  if (value >= static_cast<double>(integer_max(dtype))) {
    return static_cast<int64_t>(integer_max(dtype));
  }
  return value < 0 ? static_cast<int64_t>(value)
                   : static_cast<int64_t>(static_cast<uint64_t>(value));
}

}  // namespace optest
