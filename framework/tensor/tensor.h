#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "optest/tensor/dtype.h"
#include "optest/tensor/layout.h"
#include "optest/tensor/shape.h"
#include "optest/tensor/storage.h"

namespace optest {

struct TensorSpec {
  DType dtype = DType::kFloat32;
  Dims shape;

  size_t rank() const { return shape.size(); }
  int64_t size() const { return element_count(shape); }
  std::string text() const;  // "float32[33x257]"
  bool operator==(const TensorSpec&) const = default;
};

// A typed, strided view of shared storage. Copies share their elements, and a const Tensor can
// still be written through, like a const pointer.
class Tensor {
 public:
  Tensor() = default;  // an absent optional input
  // Throws Error if the layout reaches outside the storage.
  Tensor(std::shared_ptr<Storage> storage, DType dtype, Layout layout);

  static Tensor empty(DType dtype, const Dims& shape);
  // Rounds each value to the type.
  static Tensor from(DType dtype, const Dims& shape, const std::vector<double>& values);

  bool present() const { return storage_ != nullptr; }
  DType dtype() const { return dtype_; }
  const Layout& layout() const { return layout_; }
  const Dims& shape() const { return layout_.shape; }
  size_t rank() const { return layout_.rank(); }
  int64_t size() const { return layout_.size(); }
  TensorSpec spec() const { return {dtype_, shape()}; }
  const std::shared_ptr<Storage>& storage() const { return storage_; }
  // The address of the element whose index is all zeros.
  std::byte* data() const { return storage_->data() + layout_.offset * size_of(dtype_); }

  Tensor with_layout(Layout layout) const { return {storage_, dtype_, std::move(layout)}; }
  Tensor window(const Box& box) const { return with_layout(layout_.window(box)); }
  Tensor permute(const Dims& axes) const { return with_layout(layout_.permute(axes)); }
  Tensor broadcast_to(const Dims& shape) const { return with_layout(layout_.broadcast_to(shape)); }
  // The same bits as another type of the same size.
  Tensor reinterpret(DType dtype) const { return {storage_, dtype, layout_}; }
  // A dense copy.
  Tensor clone() const;

  // Elements from a row-major position on, whatever the strides. convert.h says how each widens
  // and narrows.
  void read(int64_t first, std::span<double> values) const;
  void read(int64_t first, std::span<float> values) const;
  void read(int64_t first, std::span<int64_t> values) const;
  void write(int64_t first, std::span<const double> values) const;
  void write(int64_t first, std::span<const float> values) const;
  void write(int64_t first, std::span<const int64_t> values) const;
  void read_bytes(int64_t first, int64_t count, void* packed) const;
  void write_bytes(int64_t first, int64_t count, const void* packed) const;

  // Copies bit for bit from a tensor of this type and number of elements.
  void assign(const Tensor& source) const;

  std::vector<double> to_doubles() const;
  std::vector<int64_t> to_integers() const;

 private:
  std::shared_ptr<Storage> storage_;
  DType dtype_ = DType::kFloat32;
  Layout layout_;
};

}  // namespace optest
