#pragma once

#include <functional>
#include <vector>

#include "optest/accuracy/noisy.h"
#include "optest/op/operator.h"

// Internal: the skeleton of a reference that is a formula on Noisy, for any box of its output.
// Where a result misses its limit, the formula is run again more thoroughly, and with subnormals
// flushed.

namespace optest {

// One run of a formula.
class Evaluation {
 public:
  enum class Mode : uint8_t { kQuick, kThorough, kFlushed };

  Evaluation(const Call& subject, const Contract& promised, Mode how);

  const Call& call;
  const Contract& contract;
  const Mode mode;
  const Arithmetic math;

  // In row-major order. A special value that the contract excuses leaves the results unjudged.
  std::vector<double> read(const Tensor& window);
  std::vector<double> read(size_t input, const Box& box) {
    return read(call.inputs[input].window(box));
  }

  class Sum {
   public:
    explicit Sum(Evaluation& evaluation) : evaluation_(&evaluation) {}

    void add(Noisy term) {
      totals_.add(term);
      if (evaluation_->mode != Mode::kQuick) terms_.push_back(term.value);
    }
    Noisy total() const;

   private:
    Evaluation* evaluation_;
    NoisyTerms totals_;
    std::vector<double> terms_;
  };

  // These return `a`, but leave the results unjudged if it overflows: in float32, and in the
  // inputs' type, to which kernels may round it.
  Noisy kept(Noisy a);
  Noisy may_round(Noisy a);

  void leave_unjudged() { unjudged_ = true; }
  bool is_unjudged() const { return unjudged_; }
  // Another right result, for a formula that is looked at again one element at a time.
  void admit(double value) {
    if (mode != Mode::kQuick) admitted_.push_back({.value = value});
  }
  const Alternatives& admitted() const { return admitted_; }

 private:
  OperatorLimit own_limit_;
  double overflow_;
  bool unjudged_ = false;
  Alternatives admitted_;
};

// The results for the box, in row-major order.
using BoxFormula = std::function<std::vector<Noisy>(Evaluation&, const Box&)>;

// For a formula that takes any box, down to one element. `cost` is about how many inputs go into
// each result. The call and the contract must outlive the reference.
Reference elementwise_reference(const Call& call, const Contract& contract, BoxFormula formula,
                                int64_t cost = 1);
// The same, with the extents of the usual boxes given.
Reference tiled_reference(const Call& call, const Contract& contract, BoxFormula formula,
                          const Dims& extents, int64_t cost);
// For a formula that takes only boxes of these extents, such as whole rows.
Reference linewise_reference(const Call& call, const Contract& contract, BoxFormula formula,
                             const Dims& extents, int64_t cost = 1);

// The extents of one row of a tensor, and the row that starts where a box does.
Dims row_extents(const Dims& shape);
Box row_at(const Box& box, const Dims& shape);

}  // namespace optest
