#include "optest/ops/common/boxwise.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "optest/ops/common/own_limit.h"

namespace optest {
namespace {

using Mode = Evaluation::Mode;

// The type in which kernels may store intermediates.
DType stored_type(const Signature& signature) {
  const DType dtype = signature.data_type();
  return is_float(dtype) && !is_minifloat(dtype) ? dtype : DType::kFloat32;
}

class Boxwise {
 public:
  Boxwise(const Call& call, const Contract& contract, BoxFormula formula, const Dims& extents,
          bool by_element, int64_t cost)
      : call_(call),
        contract_(contract),
        formula_(std::move(formula)),
        boxes_(Box::whole(call.output().shape), extents),
        by_element_(by_element),
        exact_(rule_of(call.signature).kind != Rule::Kind::kWithinUlps),
        per_part_(std::max<int64_t>(kPartSize / std::max<int64_t>(element_count(extents) * cost, 1),
                                    1)) {}

  int64_t parts() const { return ceil_div(boxes_.size(), per_part_); }

  void operator()(int64_t part, ReferenceSink& sink) const {
    Evaluation quick(call_, contract_, Mode::kQuick);
    for (int64_t i = part * per_part_; i < std::min(boxes_.size(), (part + 1) * per_part_); ++i) {
      expect_box(quick, boxes_[i], sink);
    }
  }

 private:
  struct Rerun {
    Mode mode;
    std::vector<Noisy> results;  // none, if they are unjudged
    Alternatives admitted;
  };

  std::vector<Noisy> evaluate(Evaluation& evaluation, const Box& box) const {
    std::vector<Noisy> results = formula_(evaluation, box);
    if (!exact_ && is_low_precision(call_.output().dtype)) {
      const Arithmetic stored(contract_, call_.output().dtype);
      for (Noisy& result : results) result = stored.as_result(result);
    }
    return results;
  }

  std::vector<Rerun> run_again(const Box& box) const {
    std::vector<Rerun> reruns;
    for (const Mode mode : {Mode::kThorough, Mode::kFlushed}) {
      // Intermediates are float32, whatever the inputs are.
      if (mode == Mode::kFlushed && !contract_.flush_subnormals &&
          !contract_.flushes(call_.signature.data_type())) {
        break;
      }
      Evaluation evaluation(call_, contract_, mode);
      std::vector<Noisy> results = evaluate(evaluation, box);
      if (evaluation.is_unjudged()) results.clear();
      reruns.push_back({mode, std::move(results), evaluation.admitted()});
    }
    return reruns;
  }

  static Alternatives alternatives_of(const std::vector<Rerun>& reruns, int64_t position) {
    Alternatives others;
    for (const Rerun& rerun : reruns) {
      if (rerun.results.empty()) return {Alternative::unjudged()};
      const auto kind =
          rerun.mode == Mode::kFlushed ? Alternative::Kind::kFlushed : Alternative::Kind::kValid;
      others.push_back({kind, rerun.results[position].value, rerun.results[position].noise});
      for (const Alternative& other : rerun.admitted) others.push_back({kind, other.value});
    }
    return others;
  }

  void expect_box(Evaluation& quick, const Box& box, ReferenceSink& sink) const {
    const std::vector<Noisy> results = evaluate(quick, box);
    const Region region = Region::of(box);
    std::vector<Rerun> reruns;
    int64_t first = 0;
    const SecondLook second_look = [&](int64_t i, double /*got*/) {
      if (by_element_) {
        return alternatives_of(run_again({region.index_at(first + i), Dims(box.shape.size(), 1)}),
                               0);
      }
      if (reruns.empty()) reruns = run_again(box);
      return alternatives_of(reruns, first + i);
    };
    sink.enter(region);
    std::array<double, kBlockSize> values;
    std::array<double, kBlockSize> slack;
    for (; first < std::ssize(results); first += kBlockSize) {
      const size_t count = std::min(kBlockSize, std::ssize(results) - first);
      for (size_t i = 0; i < count; ++i) {
        values[i] = results[first + i].value;
        slack[i] = results[first + i].noise;
      }
      sink.expect({first,
                   {values.data(), count},
                   {slack.data(), exact_ ? 0 : count},
                   std::cref(second_look)});
    }
  }

  const Call& call_;
  const Contract& contract_;
  BoxFormula formula_;
  BoxGrid boxes_;
  bool by_element_;
  bool exact_;
  int64_t per_part_;
};

Reference make_reference(const Call& call, const Contract& contract, BoxFormula formula,
                         const Dims& extents, bool by_element, int64_t cost) {
  if (call.output().size() == 0) return {};
  const Boxwise boxwise(call, contract, std::move(formula), extents, by_element, cost);
  return {boxwise.parts(), boxwise, true};
}

}  // namespace

Evaluation::Evaluation(const Call& subject, const Contract& promised, Mode how)
    : call(subject),
      contract(promised),
      mode(how),
      math(contract, stored_type(call.signature),
           mode == Mode::kFlushed && contract.flushes(stored_type(call.signature))),
      own_limit_(own_limit_of(call, contract)),
      overflow_(overflow_threshold(format_of(stored_type(call.signature)))) {}

std::vector<double> Evaluation::read(const Tensor& window) {
  std::vector<double> values = window.to_doubles();
  if (mode == Mode::kQuick || !is_float(window.dtype())) return values;
  for (double& value : values) {
    unjudged_ |= own_limit_.excuses(window.dtype(), value);
    if (mode == Mode::kFlushed) value = contract.flushed(window.dtype(), value);
  }
  return values;
}

Noisy Evaluation::Sum::total() const {
  if (evaluation_->mode == Mode::kQuick) return evaluation_->math.sum(totals_);
  auto [slack, may_overflow] =
      SumNoise(evaluation_->contract).thorough(totals_.count, [&](int64_t first, auto terms) {
        std::copy_n(terms_.begin() + first, terms.size(), terms.begin());
      });
  if (may_overflow) evaluation_->leave_unjudged();
  if (evaluation_->mode == Mode::kFlushed) slack += SumNoise::flushing(totals_.count);
  return Arithmetic::sum(totals_, slack);
}

Noisy Evaluation::kept(Noisy a) {
  if (mode == Mode::kQuick) return a;
  unjudged_ |= std::isfinite(a.value) && std::abs(a.value) >= 0x1p127;
  const bool vanishes = mode == Mode::kFlushed && std::abs(a.value) - a.noise < 0x1p-126;
  return {a.value, vanishes ? std::max(a.noise, std::abs(a.value)) : a.noise};
}

Noisy Evaluation::may_round(Noisy a) {
  unjudged_ |= std::isfinite(a.value) && std::abs(a.value) + a.noise >= overflow_;
  return math.may_round(a);
}

Reference elementwise_reference(const Call& call, const Contract& contract, BoxFormula formula,
                                int64_t cost) {
  constexpr int64_t kBoxSize = 8 * kBlockSize;
  const int64_t size = std::clamp<int64_t>(kPartSize / std::max<int64_t>(cost, 1), 1, kBoxSize);
  return tiled_reference(call, contract, std::move(formula),
                         npu::fill_extents(call.output().shape, size), cost);
}

Reference tiled_reference(const Call& call, const Contract& contract, BoxFormula formula,
                          const Dims& extents, int64_t cost) {
  return make_reference(call, contract, std::move(formula), extents, true, cost);
}

Reference linewise_reference(const Call& call, const Contract& contract, BoxFormula formula,
                             const Dims& extents, int64_t cost) {
  return make_reference(call, contract, std::move(formula), extents, false, cost);
}

Dims row_extents(const Dims& shape) {
  Dims extents(shape.size(), 1);
  extents.back() = shape.back();
  return extents;
}

Box row_at(const Box& box, const Dims& shape) {
  Box row{box.starts, row_extents(shape)};
  row.starts.resize(shape.size());
  row.starts.back() = 0;
  return row;
}

}  // namespace optest
