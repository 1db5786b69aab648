#include "optest/tensor/tensor.h"

#include <array>
#include <utility>

#include "optest/base/error.h"
#include "optest/base/integers.h"
#include "optest/base/parallel.h"
#include "optest/tensor/convert.h"

namespace optest {
namespace {

// Strided elements pass through a packed buffer of this many.
constexpr int64_t kPiece = 1024;
using PackedPiece = std::array<std::byte, kPiece * sizeof(double)>;

template <class Wide>
void read_widened(const Tensor& tensor, int64_t first, std::span<Wide> values) {
  const int64_t bytes = size_of(tensor.dtype());
  if (tensor.layout().is_dense()) {
    const std::byte* source = tensor.data() + first * bytes;
    widen(tensor.dtype(), source, values);
    // Readers go block by block, and work on each for too long for the hardware to run ahead.
    const int64_t length = std::ssize(values) * bytes;
    const int64_t end = std::min(
        {2 * length, length + 4096, tensor.storage()->data() + tensor.storage()->size() - source});
    for (int64_t ahead = length; ahead < end; ahead += 64) __builtin_prefetch(source + ahead, 0, 2);
    return;
  }
  RunCursor cursor(tensor.layout(), first);
  // The rows of a window are long enough to widen where they lie.
  if (cursor.stride() == 1 && cursor.run_length() >= 64) {
    cursor.advance(std::ssize(values), [&](int64_t offset, int64_t length) {
      widen(tensor.dtype(), tensor.storage()->data() + offset * bytes, values.first(length));
      values = values.subspan(length);
    });
    return;
  }
  alignas(64) PackedPiece packed;
  for (int64_t done = 0; done < std::ssize(values); done += kPiece) {
    const int64_t count = std::min(kPiece, std::ssize(values) - done);
    gather_elements(cursor, count, bytes, tensor.storage()->data(), packed.data());
    widen(tensor.dtype(), packed.data(), values.subspan(done, count));
  }
}

template <class Wide>
void write_narrowed(const Tensor& tensor, int64_t first, std::span<const Wide> values) {
  const int64_t bytes = size_of(tensor.dtype());
  if (tensor.layout().is_dense()) {
    narrow(values, tensor.dtype(), tensor.data() + first * bytes);
    return;
  }
  alignas(64) PackedPiece packed;
  RunCursor cursor(tensor.layout(), first);
  for (int64_t done = 0; done < std::ssize(values); done += kPiece) {
    const int64_t count = std::min(kPiece, std::ssize(values) - done);
    narrow(values.subspan(done, count), tensor.dtype(), packed.data());
    scatter_elements(cursor, count, bytes, tensor.storage()->data(), packed.data());
  }
}

}  // namespace

std::string TensorSpec::text() const {
  return fmt::format("{}[{}]", name_of(dtype), shape_text(shape));
}

Tensor::Tensor(std::shared_ptr<Storage> storage, DType dtype, Layout layout)
    : storage_(std::move(storage)), dtype_(dtype), layout_(std::move(layout)) {
  const auto [begin, end] = layout_.footprint();
  if (begin == end) {
    layout_.offset = std::clamp<int64_t>(layout_.offset, 0, storage_->size() / size_of(dtype));
  } else if (begin < 0 || checked_mul(end, size_of(dtype)) > storage_->size()) {
    throw Error("a view of elements {} to {} lies outside its {} bytes of storage", begin, end,
                storage_->size());
  }
}

Tensor Tensor::empty(DType dtype, const Dims& shape) {
  return {Storage::allocate(checked_mul(element_count(shape), size_of(dtype))), dtype,
          Layout::dense(shape)};
}

Tensor Tensor::from(DType dtype, const Dims& shape, const std::vector<double>& values) {
  if (std::ssize(values) != element_count(shape)) {
    throw Error("{} values don't fill the shape {}", values.size(), shape_text(shape));
  }
  Tensor tensor = empty(dtype, shape);
  tensor.write(0, values);
  return tensor;
}

Tensor Tensor::clone() const {
  Tensor copy = empty(dtype_, shape());
  copy.assign(*this);
  return copy;
}

void Tensor::read(int64_t first, std::span<double> values) const {
  read_widened(*this, first, values);
}
void Tensor::read(int64_t first, std::span<float> values) const {
  read_widened(*this, first, values);
}
void Tensor::read(int64_t first, std::span<int64_t> values) const {
  read_widened(*this, first, values);
}
void Tensor::write(int64_t first, std::span<const double> values) const {
  write_narrowed(*this, first, values);
}
void Tensor::write(int64_t first, std::span<const float> values) const {
  write_narrowed(*this, first, values);
}
void Tensor::write(int64_t first, std::span<const int64_t> values) const {
  write_narrowed(*this, first, values);
}

void Tensor::read_bytes(int64_t first, int64_t count, void* packed) const {
  RunCursor cursor(layout_, first);
  gather_elements(cursor, count, size_of(dtype_), storage_->data(), packed);
}

void Tensor::write_bytes(int64_t first, int64_t count, const void* packed) const {
  RunCursor cursor(layout_, first);
  scatter_elements(cursor, count, size_of(dtype_), storage_->data(), packed);
}

void Tensor::assign(const Tensor& source) const {
  // Where elements share an address, threads would make it a race which value stays.
  const int64_t range = layout_.overlaps_itself() ? size() : 256 * kPiece;
  parallel_ranges(size(), range, [&](int64_t first, int64_t count) {
    alignas(64) PackedPiece packed;
    for (int64_t done = 0; done < count; done += kPiece) {
      const int64_t length = std::min(kPiece, count - done);
      source.read_bytes(first + done, length, packed.data());
      write_bytes(first + done, length, packed.data());
    }
  });
}

std::vector<double> Tensor::to_doubles() const {
  std::vector<double> values(size());
  read(0, values);
  return values;
}

std::vector<int64_t> Tensor::to_integers() const {
  std::vector<int64_t> values(size());
  read(0, values);
  return values;
}

}  // namespace optest
