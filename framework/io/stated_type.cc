#include "optest/io/stated_type.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "optest/base/error.h"

namespace optest {
namespace {

Tensor converted_exactly(const Tensor& stored, DType dtype) {
  constexpr int64_t kPiece = 1024;
  const Tensor result = Tensor::empty(dtype, stored.shape());
  std::array<double, kPiece> before;
  std::array<double, kPiece> after;
  for (int64_t first = 0; first < stored.size(); first += kPiece) {
    const int64_t count = std::min(kPiece, stored.size() - first);
    stored.read(first, std::span(before.data(), count));
    result.write(first, std::span<const double>(before.data(), count));
    result.read(first, std::span(after.data(), count));
    for (int64_t i = 0; i < count; ++i) {
      if (before[i] == after[i] || (std::isnan(before[i]) && std::isnan(after[i]))) continue;
      throw Error("holds {}, whose element {} is {}, which is not a value of {}",
                  stored.spec().text(), first + i, before[i], name_of(dtype));
    }
  }
  return result;
}

}  // namespace

DType opaque_byte_type(const std::optional<DType>& hint) {
  if (hint && is_narrow(*hint)) return *hint;
  throw Error(
      "its elements are one opaque byte each, and it does not say of which type; add that to its "
      "name, as in x.npy:float8_e4m3fn");
}

void require_low_nibbles(const Tensor& tensor) {
  if (!is_sub_byte(tensor.dtype())) return;
  const Tensor bytes = (tensor.layout().is_dense() ? tensor : tensor.clone());
  for (const std::byte byte : std::span(bytes.data(), bytes.size())) {
    const bool sign_extended = is_signed(tensor.dtype()) && byte >= std::byte{0xF8};
    if (byte <= std::byte{0xF} || sign_extended) continue;
    throw Error(
        "holds the byte {:#x}, which is not one element of {}; two to a byte are read from raw and "
        "safetensors files",
        std::to_integer<int>(byte), name_of(tensor.dtype()));
  }
}

Tensor as_stated_type(const Tensor& stored, DType dtype) {
  if (stored.dtype() == dtype) return stored;
  if (is_missing_from_numpy(dtype)) {
    if (is_float(stored.dtype()) == is_float(dtype)) return converted_exactly(stored, dtype);
    if (is_integer(stored.dtype()) && size_of(stored.dtype()) == size_of(dtype)) {
      const Tensor bits = stored.reinterpret(dtype);
      require_low_nibbles(bits);
      return bits;
    }
  }
  throw Error("holds {}, not {}", stored.spec().text(), name_of(dtype));
}

TensorFile expecting_type(TensorFile file, DType dtype) {
  file.dtype_hint = dtype;
  const bool open = is_missing_from_numpy(dtype) && !file.raw && !file.stated_dtype;
  if (open && file.spec().dtype != dtype) file.stated_dtype = dtype;
  return file;
}

}  // namespace optest
