#pragma once

#include <utility>

#include "optest/tensor/dtype.h"
#include "optest/tensor/layout.h"

namespace optest::npu {

// A strided window of a tensor in global memory. A kernel can describe it and hand it to the DMA,
// but has no pointer to it.
class Global {
 public:
  Global() = default;  // an absent optional input
  Global(int buffer, DType dtype, Layout layout)
      : buffer_(buffer), dtype_(dtype), layout_(std::move(layout)) {}

  bool present() const { return buffer_ >= 0; }
  int buffer() const { return buffer_; }
  DType dtype() const { return dtype_; }
  const Layout& layout() const { return layout_; }
  const Dims& shape() const { return layout_.shape; }
  size_t rank() const { return layout_.rank(); }
  int64_t size() const { return layout_.size(); }
  // Whether it was cut from beyond the edge of its tensor. Only moving such a window is a fault.
  bool overhangs() const { return overhangs_; }

  Global with_layout(Layout layout) const {
    Global view(buffer_, dtype_, std::move(layout));
    view.overhangs_ = overhangs_;
    return view;
  }

  Global window(const Box& box) const {
    Global view = with_layout(layout_.window(box));
    for (size_t axis = 0; axis < rank(); ++axis) {
      view.overhangs_ |= box.starts[axis] < 0 || box.starts[axis] + box.shape[axis] > shape()[axis];
    }
    return view;
  }

  Global permute(const Dims& axes) const { return with_layout(layout_.permute(axes)); }
  Global broadcast_to(const Dims& shape) const { return with_layout(layout_.broadcast_to(shape)); }

 private:
  int buffer_ = -1;
  DType dtype_ = DType::kFloat32;
  Layout layout_;
  bool overhangs_ = false;
};

}  // namespace optest::npu
