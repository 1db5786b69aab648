#include "optest/io/packed.h"

#include <algorithm>
#include <cstring>

#include "optest/base/error.h"
#include "optest/tensor/limits.h"
#include "optest/tensor/nibbles.h"

namespace optest {

void require_packed_size(int64_t size, const TensorSpec& spec) {
  require_legal_shape(spec.shape);
  const int64_t needed = spec.size() * size_of(spec.dtype);
  if (size != needed) {
    throw Error("holds {} bytes of data, but {} needs {}", size, spec.text(), needed);
  }
}

void require_plausible_size(uint64_t claimed, uint64_t stored) {
  constexpr uint64_t kBestDeflate = 1032;
  // HDF5 stores nothing for chunks that hold only the fill value, so small claims are believed.
  constexpr uint64_t kAlwaysAllowed = uint64_t{256} << 20;
  if (claimed > kAlwaysAllowed && claimed / kBestDeflate > stored) {
    throw Error("would expand from {} to {} bytes; the limit is {} times a file's size", stored,
                claimed, kBestDeflate);
  }
}

Tensor view_packed(const std::shared_ptr<Storage>& storage, int64_t offset, int64_t size,
                   const TensorSpec& spec) {
  require_packed_size(size, spec);
  const int64_t width = size_of(spec.dtype);
  if (offset % width == 0) {
    return {storage, spec.dtype, {spec.shape, dense_strides(spec.shape), offset / width}};
  }
  Tensor aligned = Tensor::empty(spec.dtype, spec.shape);
  std::memcpy(aligned.data(), storage->data() + offset, size);
  return aligned;
}

void swap_byte_order(const Tensor& tensor) {
  const int64_t width = size_of(tensor.dtype());
  std::byte* const end = tensor.data() + tensor.size() * width;
  for (std::byte* element = tensor.data(); element != end; element += width) {
    std::reverse(element, element + width);
  }
}

std::string pack(const Tensor& tensor) {
  const Tensor dense = tensor.layout().is_dense() ? tensor : tensor.clone();
  return {reinterpret_cast<const char*>(dense.data()),
          static_cast<size_t>(dense.size() * size_of(dense.dtype()))};
}

Tensor view_raw(const std::shared_ptr<Storage>& storage, int64_t offset, int64_t size,
                const TensorSpec& spec) {
  if (!is_sub_byte(spec.dtype)) return view_packed(storage, offset, size, spec);
  require_legal_shape(spec.shape);
  if (const int64_t needed = packed_bytes(spec.dtype, spec.size()); size != needed) {
    throw Error("holds {} bytes of data, but {} needs {}, at two elements to a byte", size,
                spec.text(), needed);
  }
  Tensor tensor = Tensor::empty(spec.dtype, spec.shape);
  unpack_nibbles(std::span(storage->data() + offset, size), std::span(tensor.data(), spec.size()));
  return tensor;
}

std::string pack_raw(const Tensor& tensor) {
  std::string elements = pack(tensor);
  if (!is_sub_byte(tensor.dtype())) return elements;
  std::string packed(packed_bytes(tensor.dtype(), tensor.size()), '\0');
  pack_nibbles(std::as_bytes(std::span(elements)), std::as_writable_bytes(std::span(packed)));
  return packed;
}

}  // namespace optest
