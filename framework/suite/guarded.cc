#include "optest/suite/guarded.h"

#include <algorithm>
#include <cstring>

#include "optest/base/integers.h"
#include "optest/base/parallel.h"

namespace optest {
namespace {

// As much as one repeat of an NPU vector instruction writes, so such an overrun stays inside.
constexpr int64_t kGuardBytes = 256;

void fill_bytes(std::byte* begin, const std::byte* end, std::byte poison) {
  parallel_ranges(end - begin, int64_t{4} << 20, [&](int64_t first, int64_t count) {
    std::memset(begin + first, static_cast<int>(poison), count);
  });
}

}  // namespace

std::byte poison_for(DType dtype, std::byte poison) {
  const bool other_nan = poison == kPoisons[0] && format_of(dtype).nan == NanCodes::kNegativeZero;
  return other_nan ? std::byte{0x80} : poison;
}

Tensor allocate_guarded(const TensorSpec& spec, const Placement& placement, std::byte poison,
                        bool elements_too, const Allocator& allocator) {
  poison = poison_for(spec.dtype, poison);
  const int64_t width = size_of(spec.dtype);
  // Counted in bits, so that the guards are as long once 4-bit elements are packed.
  const int64_t guard = 8 * kGuardBytes / bits_of(spec.dtype);
  Layout layout = placement.layout_of(spec.shape);
  layout.offset = checked_add(layout.offset, guard);
  const auto storage = allocator(checked_mul(checked_add(layout.footprint().end, guard), width));
  const Tensor tensor(storage, spec.dtype, layout);
  std::byte* const end = storage->data() + storage->size();
  if (elements_too || !layout.is_dense()) {
    fill_bytes(storage->data(), end, poison);
  } else {
    fill_bytes(storage->data(), tensor.data(), poison);
    fill_bytes(end - guard * width, end, poison);
  }
  return tensor;
}

std::optional<std::string> find_stray_write(const Tensor& tensor, std::byte poison) {
  poison = poison_for(tensor.dtype(), poison);
  const int64_t width = size_of(tensor.dtype());
  const auto [first, last] = tensor.layout().footprint();
  const std::byte* const base = tensor.storage()->data();
  // The element offset of the first byte in the range that is not poison.
  const auto search = [&](int64_t begin, int64_t end) -> std::optional<int64_t> {
    const std::byte* found =
        std::find_if(base + begin, base + end, [&](std::byte b) { return b != poison; });
    return found == base + end ? std::nullopt : std::optional((found - base) / width);
  };
  if (const auto at = search(last * width, tensor.storage()->size())) {
    return fmt::format("past the end of the output, starting {} elements beyond its last",
                       *at - last + 1);
  }
  if (const auto at = search(0, first * width)) {
    return fmt::format("before the output, from {} elements ahead of its first", first - *at);
  }
  if (last - first == tensor.size()) return std::nullopt;

  const Tensor one = Tensor::empty(tensor.dtype(), {});
  std::memset(one.data(), static_cast<int>(poison), width);
  const Tensor kept = tensor.clone();
  tensor.assign(one.broadcast_to(tensor.shape()));
  const std::optional<int64_t> at = search(first * width, last * width);
  tensor.assign(kept);
  if (at) {
    return fmt::format("into a gap between the output's strides, at element offset {}",
                       *at - tensor.layout().offset);
  }
  return std::nullopt;
}

int64_t count_poisoned(const Tensor& tensor, std::byte poison) {
  constexpr int64_t kPiece = 1024;
  int64_t count = 0;
  visit_size(size_of(tensor.dtype()), [&]<class T>(T pattern) {
    std::memset(&pattern, static_cast<int>(poison_for(tensor.dtype(), poison)), sizeof(T));
    std::array<T, kPiece> piece;
    for (int64_t first = 0; first < tensor.size(); first += kPiece) {
      const int64_t length = std::min(kPiece, tensor.size() - first);
      tensor.read_bytes(first, length, piece.data());
      count += std::count(piece.begin(), piece.begin() + length, pattern);
    }
  });
  return count;
}

}  // namespace optest
