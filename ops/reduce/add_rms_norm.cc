// add_rms_norm: a transformer block's residual sum, and the norm of that sum.

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "optest/op/registry.h"
#include "optest/ops/common/own_limit.h"
#include "optest/ops/common/requirements.h"
#include "optest/ops/reduce/evaluate.h"
#include "optest/ops/reduce/formula.h"

namespace optest::reduce {
namespace {

using Chunk = LineTiles::Chunk;

enum Input : uint8_t { kX, kResidual, kWeight };
enum Result : uint8_t { kOutput, kSum };

TensorSpec infer(const Signature& signature) {
  const TensorSpec& x = signature.input(kX);
  const Dims row = select(x.shape, reduced_axes(signature));
  if (row[0] == 0) throw Refusal(Cause::kShape, "add_rms_norm has no result for an empty axis");
  require_shape(signature, kResidual, x.shape);
  require_shape(signature, kWeight, row);
  require_not_negative(signature, "eps");
  return x;
}

// The residual sum, as a kernel keeps it in float32 or as it stores it. Rounding a sum of 16-bit
// numbers through float32 changes nothing, so the stored one is certain even at a tie.
NoisyBlock residual_sum(const LineBlock& block, bool stored) {
  const auto kept = [](Noisy x, Noisy residual) { return x + residual; };
  const auto rounded = [math = block.line.math()](Noisy x, Noisy residual) {
    return math.rounded(x.value + residual.value);
  };
  return stored ? each(rounded, block.x(), block.beside(kResidual))
                : each(kept, block.x(), block.beside(kResidual));
}

Noisy scale_of(Line& line, bool stored) {
  return inverse_deviation(line, sum(line, [stored](const LineBlock& block) {
                             return each([](Noisy h) { return h * h; },
                                         residual_sum(block, stored));
                           }));
}

template <class Test>
bool has_sum_that(Line& line, Test test) {
  const Formula count = [&](const LineBlock& block) {
    return each([&](Noisy h) { return Noisy(test(h.value) ? 1 : 0); }, residual_sum(block, false));
  };
  return sum(line, count).value > 0;
}

// A sum that is stored as infinity spoils its row, where one that is kept does not.
void note_overflow_of_sum(Line& line) {
  const double overflow = overflow_threshold(format_of(line.signature().data_type()));
  if (has_sum_that(line, [=](double h) { return std::isfinite(h) && std::abs(h) >= overflow; })) {
    line.note_overflow();
  }
}

// In float32, storing changes only a sum that is flushed.
bool storing_matters(Line& line) {
  const DType dtype = line.signature().data_type();
  return line.math().storing_loses() &&
         (is_low_precision(dtype) ||
          has_sum_that(line, [=](double h) { return is_subnormal(dtype, h); }));
}

// Kernels may round the sum, for the variance or throughout, and the value before the weight.
LineResults normalised(Line& line) {
  const bool may_store = storing_matters(line);
  if (line.mode() != Line::Mode::kQuick) note_overflow_of_sum(line);
  Noisy scale = scale_of(line, false);
  if (may_store) scale = either(scale, scale_of(line, true));
  return results(line, [may_store, scale](const LineBlock& block) {
    const Arithmetic& math = block.line.math();
    const auto unit = [&](bool stored) {
      NoisyBlock y = residual_sum(block, stored);
      update(y, [scale](Noisy h) { return h * scale; });
      may_round(math, y);
      return y;
    };
    NoisyBlock y = unit(false);
    if (may_store) update(y, [](Noisy a, Noisy b) { return either(a, b); }, unit(true));
    update(y, [](Noisy a, Noisy weight) { return a * weight; }, block.along(kWeight));
    as_result(math, y);
    return y;
  });
}

const LineMap kNormalised{
    .reference = normalised,
    .probing = {
        .squares = true, .variants = {{{"eps", "0.1"}}, {{"eps", "1e-12"}}}, .inputs_like_x = 2}};

Reference sum_reference(const Call& call, const Contract& contract) {
  const DType dtype = call.output().dtype;
  const OperatorLimit limit = own_limit_of(call, contract);
  const auto evaluate = [&, dtype, limit](int64_t begin, int64_t end, ReferenceSink& sink) {
    std::array<double, kBlockSize> x;
    std::array<double, kBlockSize> residual;
    std::array<double, kBlockSize> sums;
    const SecondLook second_look = [&](int64_t i, double /*got*/) -> Alternatives {
      if (limit.excuses(dtype, x[i]) || limit.excuses(dtype, residual[i])) {
        return {Alternative::unjudged()};
      }
      const double a = contract.flushed(dtype, x[i]);
      const double b = contract.flushed(dtype, residual[i]);
      if (a == x[i] && b == residual[i]) return {};
      return {{Alternative::Kind::kFlushed, a + b}};
    };
    for (int64_t first = begin; first < end; first += kBlockSize) {
      const size_t count = std::min(kBlockSize, end - first);
      call.inputs[kX].read(first, std::span(x.data(), count));
      call.inputs[kResidual].read(first, std::span(residual.data(), count));
      for (size_t i = 0; i < count; ++i) sums[i] = x[i] + residual[i];
      sink.expect({first, {sums.data(), count}, {}, std::cref(second_look)});
    }
  };
  return flat_reference(call.output().shape, evaluate);
}

void baseline(const Call& call, const Tensor& output) {
  const int64_t length = call.inputs[kWeight].size();
  const auto eps = static_cast<float>(call.attributes().real("eps"));
  std::vector<float> weight(length);
  std::vector<float> residual(length);
  std::vector<float> h(length);
  call.inputs[kWeight].read(0, weight);
  for (int64_t first = 0; first < output.size(); first += length) {
    call.inputs[kX].read(first, h);
    call.inputs[kResidual].read(first, residual);
    float squares = 0;
    for (int64_t i = 0; i < length; ++i) {
      h[i] += residual[i];
      squares += h[i] * h[i];
    }
    const float scale = 1 / std::sqrt(squares / static_cast<float>(length) + eps);
    for (int64_t i = 0; i < length; ++i) h[i] = h[i] * scale * weight[i];
    output.write(first, std::span<const float>(h));
  }
}

// Rows that fit UB are read once. Longer ones are read again after their squares are summed.
void normalise_tiles(LineTiles& lines) {
  std::optional<Value> whole;
  const auto sum_of = [&](const Chunk& chunk) {
    if (whole) return *whole;
    const Value h = chunk.x + lines.beside(kResidual, chunk);
    if (lines.is_one_chunk()) whole = h;
    return h;
  };
  const Value squares = lines.fold(Op::kAdd, [&](const Chunk& chunk) {
    const Value h = sum_of(chunk);
    return h * h;
  });
  const Value scale = 1 / sqrt(squares / lines.length() + lines.attributes().real("eps"));
  lines.store_each([&](const Chunk& chunk) {
    Value y = sum_of(chunk);
    lines.store_beside(kSum, chunk, y);
    y = y * scale;
    if (const std::optional<Value> weight = lines.input(kWeight, chunk)) y = y * *weight;
    return y;
  });
}

// What the family's probes leave out: they give x and the residual data of one kind.
void add_probes(Probes& probes) {
  probe_lines(probes, kNormalised.probing);
  const auto add = [&](const char* label, const Dims& shape, const Pattern& x,
                       const Pattern& residual) -> Probe& {
    return probes.add({label, {{shape, x}, {shape, residual}, {Dims{shape.back()}}}});
  };
  const Pattern normal = Pattern::normal(0, 1);
  const PlantedValue::Span all;
  // Kernels are specialised for real models' widths, and change their blocks with the token count.
  for (const int64_t width : {768, 2880, 5120, 7168, 8192}) add("", {3, width}, normal, normal);
  for (const int64_t tokens : {1, 257}) add("", {tokens, 768}, normal, normal);
  // A residual stream has a few channels whose squares overflow float16.
  const Pattern outliers = normal.with({{3000, {all, 5}}, {-700, {all, -2}}});
  for (const Dims& shape : {kRaggedShape, Dims{9, 1025}}) {
    add("outliers", shape, normal, outliers);
    add("small_update", shape, Pattern::normal(0, 0.01), Pattern::normal(0, 30));
    add("no_residual", shape, normal, Pattern::constant(0));
    add("cancelling", shape, Pattern::normal(100, 1), Pattern::normal(-100, 1));
    // Rows that sum to zero, among ordinary ones: only eps keeps them finite.
    add("zero_rows", shape, normal.with({{3, {1, all}}, {0, {-1, all}}}),
        normal.with({{-3, {1, all}}, {0, {-1, all}}}));
  }
  add("small_weight", kRaggedShape, normal, normal).inputs[kWeight].data = Pattern::normal(0, 1e-3);
  for (const auto& [label, value] : special_floats(probes.dtype)) {
    add(label.c_str(), kRaggedShape, normal.with(at_the_ends(value)), normal);
    add(label.c_str(), kRaggedShape, normal, normal.with(at_the_ends(value)));
  }
}

const bool kAddRmsNorm = register_built_in({
    .name = "add_rms_norm",
    .family = "reduce",
    .inputs = {{"x"}, {"residual"}, {"weight"}},
    .attributes = {{"eps", AttributeKind::kFloat, "1e-5"}},
    .dtypes = float_types(),
    .kernel =
        [](const Launch& launch) {
          launch_lines(launch, reduced_axes(launch.signature), false, normalise_tiles,
                       std::nullopt);
        },
    .work =
        [](const Signature& signature) {
          return Work::touching_all(signature, static_cast<double>(signature.input(kX).size()));
        },
    .may_run_in_place = true,
    .probes = add_probes,
    .outputs = {{.name = "output",
                 .infer = infer,
                 .reference =
                     [](const Call& call, const Contract& contract) {
                       return reference_of(kNormalised, call, contract);
                     },
                 .rule = [](const Signature&) { return Rule::rounded_once(); },
                 .baseline = baseline},
                {.name = "sum",
                 .infer = [](const Signature& signature) { return signature.input(kX); },
                 .reference = sum_reference,
                 .rule = [](const Signature&) { return Rule::correctly_rounded(); }}},
});

}  // namespace
}  // namespace optest::reduce
