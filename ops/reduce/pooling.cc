// max_pool2d and avg_pool2d, as ONNX's MaxPool and AveragePool.

#include <algorithm>
#include <cmath>
#include <vector>

#include "optest/npu/expressions.h"
#include "optest/op/registry.h"
#include "optest/ops/common/axes.h"
#include "optest/ops/common/boxwise.h"
#include "optest/ops/common/moves.h"
#include "optest/ops/common/probing.h"
#include "optest/ops/common/sliding.h"

namespace optest::reduce::pooling {
namespace {

using npu::Global;
using npu::Value;

bool averages(const Signature& signature) { return signature.op->has_attribute("count_pads"); }

std::array<Sliding, 2> axes_of(const Signature& signature) {
  return sliding_of(signature, require_integers(signature, "window", 2, 1), {1, 1});
}

TensorSpec infer(const Signature& signature) {
  TensorSpec output = signature.input(0);
  size_t next = 2;
  for (const Sliding& axis : axes_of(signature)) {
    if (std::max(axis.pad_before, axis.pad_after) >= axis.window) {
      throw Refusal(Cause::kAttribute,
                    "each of pads={} must be less than the window, or a window holds only padding",
                    list_text(signature.attributes.integers("pads")));
    }
    output.shape[next++] = axis.positions(signature.attributes.flag("ceil_mode"));
  }
  return output;
}

// The part of an axis whose elements an average counts.
std::pair<int64_t, int64_t> counted_range(const Signature& signature, const Sliding& axis) {
  if (!signature.attributes.flag("count_pads")) return {0, axis.extent};
  return {-axis.pad_before, axis.extent + axis.pad_after};
}

Noisy average(Evaluation& evaluation, const std::vector<double>& window, int64_t count) {
  Evaluation::Sum sum(evaluation);
  for (const double x : window) sum.add(x);
  return mean(sum.total(), count);
}

double greatest(Evaluation& evaluation, const std::vector<double>& window) {
  double top = -HUGE_VAL;
  for (const double x : window) top = std::fmax(top, x);
  if (std::ranges::none_of(window, [](double x) { return std::isnan(x); })) return top;
  if (evaluation.contract.max_ignores_nan) evaluation.admit(top);
  return std::nan("");
}

std::vector<Noisy> pooled(Evaluation& evaluation, const Box& box) {
  const Signature& signature = evaluation.call.signature;
  const std::array<Sliding, 2> axes = axes_of(signature);
  // What each position of the box covers along each axis, counted from the first one's start.
  struct Covered {
    int64_t first;
    int64_t end;
    int64_t count;
  };
  std::array<std::vector<Covered>, 2> covered;
  Box seen = box;
  for (size_t i = 0; i < 2; ++i) {
    const Sliding& axis = axes[i];
    const auto [least, end] =
        averages(signature) ? counted_range(signature, axis) : std::pair<int64_t, int64_t>();
    const int64_t origin = seen.starts[2 + i] = std::max<int64_t>(axis.start(box.starts[2 + i]), 0);
    for (int64_t j = 0; j < box.shape[2 + i]; ++j) {
      const int64_t start = axis.start(box.starts[2 + i] + j);
      covered[i].push_back({std::max<int64_t>(start, 0) - origin,
                            std::min(start + axis.window, axis.extent) - origin,
                            std::min(start + axis.window, end) - std::max(start, least)});
    }
    seen.shape[2 + i] = covered[i].back().end;
  }
  const std::vector<double> x = evaluation.read(0, seen);
  std::vector<Noisy> results;
  std::vector<double> window;
  for (int64_t plane = 0; plane < box.shape[0] * box.shape[1]; ++plane) {
    for (const Covered& rows : covered[0]) {
      for (const Covered& columns : covered[1]) {
        window.clear();
        for (int64_t row = rows.first; row < rows.end; ++row) {
          const auto line = x.begin() + (plane * seen.shape[2] + row) * seen.shape[3];
          window.insert(window.end(), line + columns.first, line + columns.end);
        }
        results.push_back(averages(signature)
                              ? average(evaluation, window, rows.count * columns.count)
                              : greatest(evaluation, window));
      }
    }
  }
  return results;
}

// x within a border that changes no result, so that every window is whole.
Global padded_image(const Launch& launch, const std::array<Sliding, 2>& axes) {
  const Global& x = launch.inputs[0];
  Dims shape = x.shape();
  for (size_t i = 0; i < 2; ++i) {
    shape[2 + i] =
        std::max(axes[i].pad_before + axes[i].extent, axes[i].span(launch.output.shape()[2 + i]));
  }
  if (shape == x.shape()) return x;
  const Number least = is_float(x.dtype()) ? Number(-HUGE_VAL) : Number(integer_min(x.dtype()));
  Global padded = launch.device.workspace(x.dtype(), shape);
  fill_window(launch.device, padded, averages(launch.signature) ? Number(0) : least,
              without_axes(launch.tiling));
  copy_window(launch.device,
              padded.window({{0, 0, axes[0].pad_before, axes[1].pad_before}, x.shape()}), x,
              without_axes(launch.tiling));
  return padded;
}

Value counts_along(npu::Lanes& lanes, const Signature& signature, const Sliding& axis, size_t index,
                   const Box& box) {
  Dims steps(4, 0);
  steps[index] = axis.stride;
  const Value start = positions(lanes, box.shape, steps) + axis.start(box.starts[index]);
  const auto [least, end] = counted_range(signature, axis);
  return min(start + axis.window, end) - max(start, least);
}

// Each tap of the window is a strided view of the image, as large as the output.
void kernel(const Launch& launch) {
  if (launch.output.size() == 0) return;
  const std::array<Sliding, 2> axes = axes_of(launch.signature);
  const Global image = padded_image(launch, axes);
  const Dims& shape = launch.output.shape();
  const npu::Op op = averages(launch.signature) ? npu::Op::kAdd : npu::Op::kMax;
  for_each_tile(launch.device, {shape}, launch.tiling, [&](npu::Lanes& lanes, const Box& box) {
    const auto tap = [&](int64_t index) {
      const Global rows = sliced(image, 2, index / axes[1].window, shape[2], axes[0].stride);
      return lanes.load(
          sliced(rows, 3, index % axes[1].window, shape[3], axes[1].stride).window(box));
    };
    Value total = tap(0);
    for (int64_t i = 1; i < axes[0].window * axes[1].window; ++i) {
      total = apply(op, {total, tap(i)});
    }
    if (op == npu::Op::kAdd) {
      const Value count = counts_along(lanes, launch.signature, axes[0], 2, box) *
                          counts_along(lanes, launch.signature, axes[1], 3, box);
      total = total / convert(count, DType::kFloat32);
    }
    lanes.store(launch.output.window(box), total);
  });
}

SizedCall call_at(const Sizes& sizes, const AttributeTexts& /*attributes*/) {
  const Dims window = {sizes.at("window_rows"), sizes.at("window_columns")};
  return {{{sizes.at("batch"), sizes.at("channels"), window[0] + sizes.at("more_rows"),
            window[1] + sizes.at("more_columns")}},
          {{"window", list_text(window)}}};
}

void add_probes(Probes& probes) {
  probe_each_size(probes);
  const Sizes stem = {
      {"channels", 16}, {"window_columns", 3}, {"more_rows", 29}, {"more_columns", 29}};
  Probe& round = probes.add_sized("round", stem);
  round.attributes = {{"strides", "2,2"}, {"pads", "1,1,1,1"}};
  round.vary_placement = true;
  probes.add_sized("overhang", stem).attributes = {{"strides", "2,2"}, {"ceil_mode", "true"}};
  // ceil_mode would start a window in the padding alone.
  probes.add_sized("dropped_window", {{"window_rows", 2}, {"more_rows", 3}, {"more_columns", 3}})
      .attributes = {{"strides", "2,2"}, {"pads", "1,1,1,1"}, {"ceil_mode", "true"}};
  const Sizes global = {
      {"window_rows", 56}, {"window_columns", 56}, {"more_rows", 0}, {"more_columns", 0}};
  add_with_data(probes, "global", global, {Pattern::uniform(30, 60)});
  // Padding with zeros would win.
  if (probes.dtype != DType::kUInt8) {
    add_with_data(probes, "negative", {}, {Pattern::uniform(-100, -1)}).attributes["pads"] =
        "1,1,1,1";
  }
  probe_special_values(probes, 0);
  probes.add({"", {{Dims{0, 3, 5, 7}}}, {{"window", "2,2"}}});
  add_sliding_factors(probes);
  probes.add_factor(std::vector<AttributeTexts>{{{"ceil_mode", "true"}}});
  if (!probes.op.has_attribute("count_pads")) return;
  probes.add_sized("counted_pads", stem).attributes = {
      {"strides", "2,2"}, {"pads", "1,1,1,1"}, {"ceil_mode", "true"}, {"count_pads", "true"}};
  probes.add_factor(std::vector<AttributeTexts>{{{"count_pads", "true"}}});
}

bool add_pool(const char* name, bool averaging) {
  std::vector<AttributeSpec> attributes = sliding_attributes();
  attributes.insert(attributes.begin(), {"window", AttributeKind::kInts});
  attributes.push_back({"ceil_mode", AttributeKind::kBool, "false"});
  if (averaging) attributes.push_back({"count_pads", AttributeKind::kBool, "false"});
  const auto taps = [](const Signature& signature) {
    return element_count(signature.attributes.integers("window"));
  };
  return register_built_in({
      .name = name,
      .family = "reduce",
      .inputs = {{"x"}},
      .attributes = attributes,
      .dtypes = averaging ? float_types() : float_types() + DTypes{DType::kInt8, DType::kUInt8},
      .infer = infer,
      .reference =
          [taps](const Call& call, const Contract& contract) {
            return elementwise_reference(call, contract, pooled, taps(call.signature));
          },
      .rule = [averaging](
                  const Signature&) { return averaging ? Rule::rounded_once() : Rule::exact(); },
      .kernel = kernel,
      .work =
          [taps](const Signature& signature) {
            return Work::touching_all(
                signature, static_cast<double>(signature.output.size() * taps(signature)));
          },
      .probes = add_probes,
      .size_model = SizeModel{{{.name = "batch", .usual = 2, .most = 64},
                               {.name = "channels", .usual = 3, .most = 257},
                               {.name = "window_rows", .usual = 3, .most = 7},
                               {.name = "window_columns", .usual = 2, .most = 7},
                               {.name = "more_rows", .usual = 8, .least = 0, .most = 257},
                               {.name = "more_columns", .usual = 11, .least = 0, .most = 1025}},
                              call_at},
  });
}

const bool kMaxPool = add_pool("max_pool2d", false);
const bool kAvgPool = add_pool("avg_pool2d", true);

}  // namespace
}  // namespace optest::reduce::pooling
