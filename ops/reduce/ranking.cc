#include "optest/ops/reduce/ranking.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

#include "optest/op/registry.h"
#include "optest/ops/common/own_limit.h"
#include "optest/ops/reduce/ranking_kernel.h"

namespace optest::reduce {
namespace {

enum : uint8_t { kValues, kIndices };

int64_t axis_of(const Signature& signature) {
  return normalise_axis(signature.attributes.integer("axis"), signature.input(0).rank());
}

// All axes, with the ranked one last.
Dims order_of(const Signature& signature) {
  return move_to_end(signature.input(0).rank(), {axis_of(signature)});
}

bool greatest_first(const Signature& signature) {
  return signature.attributes.flag(signature.op->has_attribute("largest") ? "largest"
                                                                          : "descending");
}

bool is_nan(double x) { return std::isnan(x); }
bool is_nan(int64_t /*x*/) { return false; }

// One line of x and its right answer. T is double for floats, and int64_t for integers.
template <class T>
class RankedLine {
 public:
  RankedLine(const Call& call, const Contract& contract)
      : call_(call),
        contract_(contract),
        own_limit_(own_limit_of(call, contract)),
        order_(order_of(call.signature)),
        k_(call.output().shape[order_.back()]),
        x_(call.inputs[0].shape()[order_.back()]),
        ranking_(x_.size()) {}

  void move_to(int64_t line) {
    line_ = line;
    call_.inputs[0].permute(order_).read(line * std::ssize(x_), x_);
    const bool largest = greatest_first(call_.signature);
    const bool last_wins = contract_.sort_ties == Ties::kLast;
    std::iota(ranking_.begin(), ranking_.end(), 0);
    std::ranges::partial_sort(ranking_, ranking_.begin() + k_, [&](int64_t a, int64_t b) {
      if (same(x_[a], x_[b])) return last_wins ? a > b : a < b;
      return (is_nan(x_[a]) || x_[a] > x_[b]) == largest;
    });
    excused_ = !own_limit_.excused_inputs.empty() && std::ranges::any_of(x_, [&](T x) {
      return own_limit_.excuses(dtype(), static_cast<double>(x));
    });
    returned_.clear();
    uses_.clear();
  }

  void expect_values(ReferenceSink& sink) const {
    for (int64_t first = 0; first < k_; first += kBlockSize) {
      std::vector<T> values(std::min(kBlockSize, k_ - first));
      for (int64_t i = 0; i < std::ssize(values); ++i) values[i] = x_[ranking_[first + i]];
      if constexpr (std::is_integral_v<T>) {
        sink.expect_integers(line_ * k_ + first, values);
      } else {
        sink.expect({line_ * k_ + first, values, {}, [&](int64_t i, double got) -> Alternatives {
                       if (excused_) return {Alternative::unjudged()};
                       if (!same_if_flushed(got, values[i])) return {};
                       return {{Alternative::Kind::kFlushed, got}};
                     }});
      }
    }
  }

  void expect_indices(ReferenceSink& sink) {
    for (int64_t first = 0; first < k_; first += kBlockSize) {
      const auto begin = ranking_.begin() + first;
      const std::vector<double> indices(begin, begin + std::min(kBlockSize, k_ - first));
      sink.expect({line_ * k_ + first, indices, {}, [&](int64_t i, double got) {
                     return other_index(first + i, got);
                   }});
    }
  }

 private:
  DType dtype() const { return call_.inputs[0].dtype(); }

  static bool same(T a, T b) { return a == b || (is_nan(a) && is_nan(b)); }

  // To a device that flushes them, subnormals tie with zero and with each other.
  bool same_if_flushed(T a, T b) const {
    const auto flushed = [&](T x) { return contract_.flushed(dtype(), static_cast<double>(x)); };
    return flushed(a) == 0 && flushed(b) == 0;
  }

  // Whether the index `got`, which is not the one expected at that rank, is right as well.
  Alternatives other_index(int64_t rank, double got) {
    if (excused_) return {Alternative::unjudged()};
    if (got < 0 || got >= static_cast<double>(x_.size())) return {};
    const auto index = static_cast<int64_t>(got);
    if (uses_.empty()) read_results();
    if (uses_[index] > 1) return {};
    const T expected = x_[ranking_[rank]];
    if (same(x_[index], expected)) {
      return contract_.sort_ties == Ties::kAny ? Alternatives{{.value = got}} : Alternatives{};
    }
    if (same_if_flushed(x_[index], expected)) return {{Alternative::Kind::kFlushed, got}};
    // The kernel chose a wrong value and says truly where it is. The values take the blame.
    if (!returned_.empty() && same(x_[index], returned_[rank])) return {{.value = got}};
    return {};
  }

  void read_results() {
    uses_.assign(x_.size(), 0);
    if (const Tensor indices = call_.result(kIndices); indices.present()) {
      std::vector<int64_t> named(k_);
      indices.permute(order_).read(line_ * k_, named);
      for (const int64_t index : named) {
        if (index >= 0 && index < std::ssize(x_)) ++uses_[index];
      }
    }
    if (const Tensor values = call_.result(kValues); values.present()) {
      returned_.resize(k_);
      values.permute(order_).read(line_ * k_, returned_);
    }
  }

  const Call& call_;
  const Contract& contract_;
  OperatorLimit own_limit_;
  Dims order_;
  int64_t k_;
  std::vector<T> x_;
  std::vector<int64_t> ranking_;  // positions in x, of which the first k are in order
  int64_t line_ = 0;
  bool excused_ = false;
  // Of the kernel's answer, read when an index first needs them: its values, and how many times it
  // names each position.
  std::vector<T> returned_;
  std::vector<int64_t> uses_;
};

template <class T>
Reference ranked_reference(const Call& call, const Contract& contract) {
  if (call.output().size() == 0) return {};
  const int64_t length = call.inputs[0].shape()[axis_of(call.signature)];
  const int64_t lines = call.inputs[0].size() / length;
  const int64_t per_part = std::max<int64_t>(kPartSize / length, 1);
  return {ceil_div(lines, per_part),
          [&call, &contract, lines, per_part](int64_t part, ReferenceSink& sink) {
            sink.enter({Box::whole(call.output().shape), order_of(call.signature)});
            RankedLine<T> line(call, contract);
            for (int64_t i = part * per_part; i < std::min(lines, (part + 1) * per_part); ++i) {
              line.move_to(i);
              if (call.signature.output_index == kValues) {
                line.expect_values(sink);
              } else {
                line.expect_indices(sink);
              }
            }
          }};
}

Reference reference(const Call& call, const Contract& contract) {
  return is_float(call.signature.data_type()) ? ranked_reference<double>(call, contract)
                                              : ranked_reference<int64_t>(call, contract);
}

void kernel(const Launch& launch) {
  const Dims order = order_of(launch.signature);
  npu::Tiling tiling = launch.tiling;
  reorder_axes(tiling, launch.inputs[0].shape(), order);
  rank_lines(launch.device, tiling, launch.inputs[0].permute(order),
             launch.outputs[kValues].permute(order), launch.outputs[kIndices].permute(order),
             greatest_first(launch.signature));
}

}  // namespace

bool add_ranking(Operator op, TensorSpec (*infer_values)(const Signature&)) {
  using enum DType;
  op.family = "reduce";
  op.dtypes = float_types() + DTypes{kInt8, kUInt8, kInt16, kInt32, kInt64};
  op.kernel = kernel;
  op.work = [](const Signature& signature) {
    return Work::touching_all(signature, static_cast<double>(signature.input(0).size()));
  };
  const auto exact = [](const Signature&) { return Rule::exact(); };
  const auto infer_indices = [infer_values](const Signature& signature) {
    return TensorSpec{kInt64, infer_values(signature).shape};
  };
  op.outputs = {{.name = "values", .infer = infer_values, .reference = reference, .rule = exact},
                {.name = "indices",
                 .infer = infer_indices,
                 .reference = reference,
                 .rule = exact,
                 .given = kValues}};
  op.traits = {.reduces = true};
  return register_built_in(std::move(op));
}

}  // namespace optest::reduce
