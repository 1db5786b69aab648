#include "optest/io/packed.h"

#include <algorithm>
#include <cstring>

#include "optest/base/integers.h"
#include "optest/base/text.h"

namespace optest {

Tensor view_packed(const std::shared_ptr<Storage>& storage, int64_t offset, int64_t size,
                   const TensorSpec& spec) {
  if (spec.rank() > kMaxRank) throw Error("has rank {}; the limit is {}", spec.rank(), kMaxRank);
  const int64_t width = size_of(spec.dtype);
  const int64_t needed = checked_mul(spec.size(), width);
  if (size != needed) {
    throw Error("holds {} bytes of data, but {} needs {}", size, spec.text(), needed);
  }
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

DType opaque_pair_type(const std::optional<DType>& hint, std::string& note) {
  if (hint && size_of(*hint) == 2) return *hint;
  note = "its elements are two opaque bytes each, assumed to be bfloat16; --dtype says otherwise";
  return DType::kBFloat16;
}

std::string choose_name(const std::vector<std::string>& names, const std::string& wanted) {
  if (names.empty()) throw Error("holds no tensor");
  if (wanted.empty() && names.size() == 1) return names.front();
  if (wanted.empty()) throw Error("holds several tensors; add :NAME, one of {}", join(names, ", "));
  if (std::ranges::count(names, wanted) == 0) {
    throw Error("{}", unknown_name("tensor", wanted, names));
  }
  return wanted;
}

}  // namespace optest
