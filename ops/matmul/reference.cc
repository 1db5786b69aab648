#include <algorithm>
#include <vector>

#include "optest/base/parallel.h"
#include "optest/base/simd.h"
#include "optest/ops/matmul/matmul.h"
#include "optest/ops/matmul/panel.h"

namespace optest::matmul {
namespace {

// A part is a panel of one matrix of the output.
class Panels {
 public:
  explicit Panels(const Call& call)
      : call_(call), problem_(call.signature), grid_(Box::whole(call.output().shape), extents()) {}

  int64_t size() const { return grid_.size(); }

  Box box(int64_t part) const { return grid_[part]; }

  Panel operator[](int64_t part) const {
    const Box box = grid_[part];
    const size_t axis = problem_.batch.size();
    const int64_t rows = box.shape[axis];
    const int64_t columns = box.shape[axis + 1];
    const Tensor a =
        matrix(0, box, problem_.transpose_a).window({{box.starts[axis], 0}, {rows, problem_.k}});
    const Tensor b = matrix(1, box, problem_.transpose_b)
                         .window({{0, box.starts[axis + 1]}, {problem_.k, columns}});
    Panel panel{rows, columns, problem_.k, a.dtype(), reader_of(a), reader_of(b)};
    if (const Tensor& bias = call_.inputs[2]; bias.present()) {
      panel.bias =
          bias.broadcast_to({1, problem_.n}).window({{0, box.starts[axis + 1]}, {1, columns}});
    }
    return panel;
  }

 private:
  Dims extents() const {
    Dims panel(problem_.batch.size(), 1);
    panel.insert(panel.end(), {kPanelRows, kPanelColumns});
    return panel;
  }

  Tensor matrix(size_t input, const Box& box, bool transposed) const {
    const Tensor& operand = call_.inputs[input];
    Dims shape = problem_.batch;
    shape.insert(shape.end(), operand.shape().end() - 2, operand.shape().end());
    Layout layout = operand.layout().broadcast_to(shape);
    for (size_t axis = 0; axis < problem_.batch.size(); ++axis) {
      layout.offset += box.starts[axis] * layout.strides[axis];
    }
    const auto last = static_cast<int64_t>(shape.size()) - 1;
    return operand.with_layout(
        layout.permute(transposed ? Dims{last, last - 1} : Dims{last - 1, last}));
  }

  const Call& call_;
  Problem problem_;
  BoxGrid grid_;
};

// In the serial order, and in float32.
std::vector<float> plain_product(const Panel& panel) {
  constexpr int64_t kSlice = 256;
  std::vector<float> sums(panel.rows * panel.columns);
  if (panel.bias.present()) panel.bias.broadcast_to({panel.rows, panel.columns}).read(0, sums);
  const auto read = [](const MatrixReader& matrix, const Box& box) {
    std::vector<double> values(element_count(box.shape));
    matrix(box, values);
    return std::vector<float>(values.begin(), values.end());
  };
  for (int64_t first = 0; first < panel.depth; first += kSlice) {
    const int64_t k = std::min(kSlice, panel.depth - first);
    const std::vector<float> left = read(panel.a, {{0, first}, {panel.rows, k}});
    const std::vector<float> right = read(panel.b, {{first, 0}, {k, panel.columns}});
    vectorised(
        [c = sums.data(), a = left.data(), b = right.data(), m = panel.rows, n = panel.columns, k] {
          for (int64_t i = 0; i < m; ++i) {
            for (int64_t p = 0; p < k; ++p) {
              const float factor = a[i * k + p];
#pragma omp simd
              for (int64_t j = 0; j < n; ++j) c[i * n + j] += factor * b[p * n + j];
            }
          }
        });
  }
  return sums;
}

}  // namespace

Reference reference(const Call& call, const Contract& contract) {
  const Panels panels(call);
  const auto evaluate = [&, panels](int64_t part, ReferenceSink& sink) {
    sink.enter(Region::of(panels.box(part)));
    expect_panel(panels[part], call, contract, sink);
  };
  return {panels.size(), evaluate, true};
}

void baseline(const Call& call, const Tensor& output) {
  const Panels panels(call);
  parallel_for(panels.size(), [&](int64_t part) {
    const std::vector<float> sums = plain_product(panels[part]);
    output.window(panels.box(part)).write(0, sums);
  });
}

}  // namespace optest::matmul
