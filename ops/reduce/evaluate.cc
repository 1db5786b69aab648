#include "optest/ops/reduce/evaluate.h"

#include <algorithm>
#include <array>
#include <memory>

#include "optest/base/parallel.h"
#include "optest/ops/common/own_limit.h"
#include "optest/tensor/convert.h"

namespace optest::reduce {
namespace {

using Mode = Line::Mode;

// x as lines, and how they are shared out in parts.
struct Lines {
  explicit Lines(const Call& call) {
    const Tensor& x = call.inputs[0];
    const Dims axes = reduced_axes(call.signature);
    order = move_to_end(x.rank(), axes);
    tensor = x.permute(order);
    length = element_count(select(x.shape(), axes));
    count = element_count({tensor.shape().begin(), tensor.shape().end() - std::ssize(axes)});
    per_part = std::max<int64_t>(kPartSize / std::max<int64_t>(length, 1), 1);
  }

  int64_t parts() const { return ceil_div(count, per_part); }
  int64_t end_of(int64_t part) const { return std::min(count, (part + 1) * per_part); }

  Dims order;
  Tensor tensor;
  int64_t length;
  int64_t count;
  int64_t per_part;
};

// The modes in which a line is looked at again.
std::vector<Mode> second_modes(const Call& call, const Contract& contract) {
  if (!contract.flushes(call.inputs[0].dtype())) return {Mode::kThorough};
  return {Mode::kThorough, Mode::kFlushed};
}

// Which results the contract leaves unjudged for the special inputs that they are computed from.
class Excuses {
 public:
  Excuses(const Call& call, const Contract& contract, int64_t inputs_like_x = 1)
      : call_(call), inputs_like_x_(inputs_like_x), limit_(own_limit_of(call, contract)) {}

  bool cover(const Line& line) const {
    if (limit_.excused_inputs.empty()) return false;
    bool found = false;
    line.for_each([&](int64_t, double x) { found |= limit_.excuses(call_.inputs[0].dtype(), x); });
    for (const Tensor& input : std::span(call_.inputs).subspan(1)) {
      if (!input.present() || !is_like_x(input)) continue;
      std::vector<double> row(line.size());
      input.read(line.start(), row);
      found |= std::ranges::any_of(row, [&](double x) { return limit_.excuses(input.dtype(), x); });
    }
    return found;
  }

  // By the weight or the bias at that position of a line.
  bool cover_position(int64_t position) const {
    if (limit_.excused_inputs.empty()) return false;
    return std::ranges::any_of(std::span(call_.inputs).subspan(1), [&](const Tensor& input) {
      if (!input.present() || is_like_x(input)) return false;
      double value = 0;
      input.read(position, std::span(&value, 1));
      return limit_.excuses(input.dtype(), value);
    });
  }

 private:
  // As a residual is, and a weight is not.
  bool is_like_x(const Tensor& input) const {
    return &input - call_.inputs.data() < inputs_like_x_;
  }

  const Call& call_;
  int64_t inputs_like_x_;
  OperatorLimit limit_;
};

Alternative as_alternative(const Line& line, const Estimate& estimate) {
  if (line.may_overflow()) return Alternative::unjudged();
  return {line.mode() == Mode::kFlushed ? Alternative::Kind::kFlushed : Alternative::Kind::kValid,
          estimate.value, estimate.slack};
}

void reduce_floats(const Reduction& reduction, const Call& call, const Contract& contract,
                   const Lines& lines, int64_t part, ReferenceSink& sink) {
  Line line(call, contract, lines.tensor, lines.length, Mode::kQuick);
  const Excuses excuses(call, contract);
  std::array<double, kBlockSize> values;
  std::array<double, kBlockSize> slack;
  for (int64_t first = part * lines.per_part; first < lines.end_of(part); first += kBlockSize) {
    const int64_t count = std::min(kBlockSize, lines.end_of(part) - first);
    for (int64_t i = 0; i < count; ++i) {
      line.move_to(first + i);
      const Estimate estimate = reduction.reference(line);
      values[i] = estimate.value;
      slack[i] = estimate.slack;
    }
    const auto second_look = [&](int64_t index, double got) {
      line.move_to(first + index);
      if (excuses.cover(line)) return Alternatives{Alternative::unjudged()};
      Alternatives others =
          reduction.alternatives ? reduction.alternatives(line, got) : Alternatives{};
      for (const Mode mode : second_modes(call, contract)) {
        Line again(call, contract, lines.tensor, lines.length, mode);
        again.move_to(first + index);
        const Estimate estimate = reduction.reference(again);
        others.push_back(as_alternative(again, estimate));
      }
      return others;
    };
    const bool exact = reduction.rule.kind == Rule::Kind::kExact;
    sink.expect({first, std::span(values.data(), count), std::span(slack.data(), exact ? 0 : count),
                 second_look});
  }
}

void reduce_integers(const Reduction& reduction, const Lines& lines, int64_t part,
                     ReferenceSink& sink) {
  const DType dtype = lines.tensor.dtype();
  std::array<int64_t, kBlockSize> block;
  for (int64_t line = part * lines.per_part; line < lines.end_of(part); ++line) {
    int64_t total = reduction.of_nothing.value_or(0).bits();
    for (int64_t first = 0; first < lines.length; first += kBlockSize) {
      const std::span values(block.data(), std::min(kBlockSize, lines.length - first));
      lines.tensor.read(line * lines.length + first, values);
      for (int64_t i = 0; i < std::ssize(values); ++i) {
        total = first + i == 0 ? values[i] : reduction.integer_reference(total, values[i], dtype);
      }
    }
    total = wrap_to(dtype, total);
    sink.expect_integers(line, std::span(&total, 1));
  }
}

void map_lines(const LineMap& map, const Call& call, const Contract& contract, const Lines& lines,
               int64_t part, ReferenceSink& sink) {
  Line line(call, contract, lines.tensor, lines.length, Mode::kQuick);
  const Excuses excuses(call, contract, map.probing.inputs_like_x);
  std::array<double, kBlockSize> values;
  std::array<double, kBlockSize> slack;
  for (int64_t index = part * lines.per_part; index < lines.end_of(part); ++index) {
    line.move_to(index);
    const LineResults results = map.reference(line);
    // Made for the first output that needs them, and kept for the rest of the line.
    std::vector<std::pair<std::unique_ptr<Line>, LineResults>> again;
    int64_t first = 0;
    const bool excused = excuses.cover(line);
    const SecondLook second_look = [&](int64_t i, double got) {
      if (excused || excuses.cover_position(first + i)) {
        return Alternatives{Alternative::unjudged()};
      }
      for (const Mode mode : again.empty() ? second_modes(call, contract) : std::vector<Mode>{}) {
        auto other = std::make_unique<Line>(call, contract, lines.tensor, lines.length, mode);
        other->move_to(index);
        LineResults other_results = map.reference(*other);
        again.emplace_back(std::move(other), std::move(other_results));
      }
      Alternatives others;
      for (const auto& [other, other_results] : again) {
        Estimate estimate;
        if (!other->may_overflow()) {
          other->dispute(got);
          other_results(first + i, {&estimate.value, 1}, {&estimate.slack, 1});
        }
        others.push_back(as_alternative(*other, estimate));
      }
      return others;
    };
    for (; first < lines.length; first += kBlockSize) {
      const size_t count = std::min(kBlockSize, lines.length - first);
      results(first, {values.data(), count}, {slack.data(), count});
      sink.expect({index * lines.length + first,
                   {values.data(), count},
                   {slack.data(), count},
                   std::cref(second_look)});
    }
  }
}

}  // namespace

Dims reduced_axes(const Signature& signature) {
  const size_t rank = signature.input(0).rank();
  if (rank == 0) throw Refusal(Cause::kShape, "{} needs a rank of 1 or more", signature.op->name);
  if (!signature.op->has_attribute("axis")) return {static_cast<int64_t>(rank) - 1};
  if (signature.attributes.is_none("axis")) return identity_permutation(rank);
  Dims axes = signature.attributes.integers("axis");
  for (int64_t& axis : axes) axis = normalise_axis(axis, rank);
  std::ranges::sort(axes);
  if (const auto twice = std::ranges::adjacent_find(axes); twice != axes.end()) {
    throw Refusal(Cause::kAxis, "axis {} is named twice", *twice);
  }
  return axes;
}

Reference reference_of(const Reduction& reduction, const Call& call, const Contract& contract) {
  const Lines lines(call);
  const auto evaluate = [&, lines](int64_t part, ReferenceSink& sink) {
    sink.enter(Region::whole(call.output().shape));
    if (is_float(lines.tensor.dtype())) {
      reduce_floats(reduction, call, contract, lines, part, sink);
    } else {
      reduce_integers(reduction, lines, part, sink);
    }
  };
  return {lines.parts(), evaluate, true};
}

Reference reference_of(const LineMap& map, const Call& call, const Contract& contract) {
  const Lines lines(call);
  const auto evaluate = [&, lines](int64_t part, ReferenceSink& sink) {
    sink.enter({Box::whole(call.output().shape), lines.order});
    map_lines(map, call, contract, lines, part, sink);
  };
  return {lines.parts(), evaluate, true};
}

void run_baseline(const Baseline& baseline, const Call& call, const Tensor& output,
                  bool one_result_per_line) {
  const Lines lines(call);
  const Tensor target = one_result_per_line ? output : output.permute(lines.order);
  parallel_for(lines.parts(), [&](int64_t part) {
    std::vector<float> x(lines.length);
    std::vector<float> y(one_result_per_line ? 1 : lines.length);
    for (int64_t line = part * lines.per_part; line < lines.end_of(part); ++line) {
      lines.tensor.read(line * lines.length, x);
      if (!y.empty()) baseline({x, y, call});
      target.write(line * std::ssize(y), std::span<const float>(y));
    }
  });
}

}  // namespace optest::reduce
