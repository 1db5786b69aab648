#include "optest/ops/matmul/conv2d.h"

#include <algorithm>
#include <vector>

#include "optest/op/registry.h"
#include "optest/ops/common/axes.h"
#include "optest/ops/common/probing.h"
#include "optest/ops/common/requirements.h"
#include "optest/ops/matmul/matmul.h"
#include "optest/ops/matmul/panel.h"

namespace optest::matmul::conv {
namespace {

TensorSpec infer(const Signature& signature) {
  const Convolution conv(signature);
  return {
      signature.data_type(),
      {conv.batch, conv.groups * conv.filters, conv.axes[0].positions(), conv.axes[1].positions()}};
}

MatrixReader filters_of(const Call& call, const Convolution& conv, int64_t first_filter) {
  return [&weight = call.inputs[kWeight], depth = conv.depth(), first_filter](
             const Box& box, std::span<double> values) {
    for (int64_t row = 0; row < box.shape[0]; ++row) {
      weight.read((first_filter + box.starts[0] + row) * depth + box.starts[1],
                  values.subspan(row * box.shape[1], box.shape[1]));
    }
  };
}

// A row for each tap of each channel, and a column for each position of the tile.
MatrixReader patches_of(const Call& call, const Convolution& conv, const Box& tile) {
  const Box seen = conv.in_image(tile);
  return [&conv, tile, seen, image = call.inputs[kX].window(seen).to_doubles()](
             const Box& box, std::span<double> values) {
    const auto& [down, across] = conv.axes;
    auto next = values.begin();
    for (int64_t tap = box.starts[0]; tap < box.starts[0] + box.shape[0]; ++tap) {
      const double* channel = &image[tap / conv.taps() * seen.shape[2] * seen.shape[3]];
      const int64_t top = down.start(tile.starts[3]) +
                          tap / across.window % down.window * down.dilation - seen.starts[2];
      const int64_t left =
          across.start(tile.starts[4]) + tap % across.window * across.dilation - seen.starts[3];
      int64_t row = box.starts[1] / tile.shape[4];
      int64_t column = box.starts[1] % tile.shape[4];
      for (int64_t i = 0; i < box.shape[1]; ++i) {
        const int64_t y = top + row * down.stride;
        const int64_t x = left + column * across.stride;
        const bool inside = y >= 0 && y < seen.shape[2] && x >= 0 && x < seen.shape[3];
        *next++ = inside ? channel[y * seen.shape[3] + x] : 0;
        if (++column < tile.shape[4]) continue;
        column = 0;
        ++row;
      }
    }
  };
}

Reference reference(const Call& call, const Contract& contract) {
  const Convolution conv(call.signature);
  const Dims& shape = call.output().shape;
  const BoxGrid tiles =
      conv.tiles(kPanelRows, npu::fill_extents({shape[2], shape[3]}, kPanelColumns));
  const auto evaluate = [&call, &contract, conv, tiles](int64_t part, ReferenceSink& sink) {
    const Box box = conv.in_output(tiles[part]);
    Panel panel{.rows = box.shape[1],
                .columns = box.shape[2] * box.shape[3],
                .depth = conv.depth(),
                .dtype = call.signature.data_type(),
                .a = filters_of(call, conv, box.starts[1]),
                .b = patches_of(call, conv, tiles[part]),
                .padded = std::ranges::max(call.attributes().integers("pads")) > 0};
    if (call.inputs[kBias].present()) {
      panel.bias = with_axis(sliced(call.inputs[kBias], 0, box.starts[1], box.shape[1]), 1);
    }
    sink.enter(Region::of(box));
    expect_panel(panel, call, contract, sink);
  };
  return {tiles.size(), evaluate, true};
}

SizedCall call_at(const Sizes& sizes, const AttributeTexts& attributes) {
  const int64_t groups = sizes.at("groups");
  const int64_t filters = groups * sizes.at("filters");
  const Dims window = {sizes.at("window_rows"), sizes.at("window_columns")};
  const Dims least = least_image(attributes, window);
  return {{{sizes.at("batch"), groups * sizes.at("channels"), least[0] + sizes.at("more_rows"),
            least[1] + sizes.at("more_columns")},
           {filters, sizes.at("channels"), window[0], window[1]},
           {filters}},
          {{"groups", std::to_string(groups)}}};
}

void add_probes(Probes& probes) {
  probe_each_size(probes);
  const auto layer = [&](const char* label, int64_t channels, int64_t filters, int64_t window,
                         int64_t image, const AttributeTexts& attributes) -> Probe& {
    Probe& probe = probes.add_sized(label, {{"batch", 1},
                                            {"channels", channels},
                                            {"filters", filters},
                                            {"window_rows", window},
                                            {"window_columns", window},
                                            {"more_rows", image - window},
                                            {"more_columns", image - window}});
    probe.attributes = attributes;
    return probe;
  };
  layer("round", 32, 32, 3, 16, {{"pads", "1,1,1,1"}}).vary_placement = true;
  layer("pointwise", 173, 41, 1, 9, {});
  layer("stem", 3, 16, 7, 45, {{"strides", "2,2"}, {"pads", "3,3,3,3"}});
  layer("patches", 3, 19, 16, 48, {{"strides", "16,16"}});
  layer("dilated", 5, 7, 3, 11, {{"dilations", "2,3"}, {"pads", "2,3,2,3"}});
  layer("only_padding", 5, 7, 1, 3, {{"pads", "2,0,1,3"}});
  probes.add_sized("depthwise", {{"groups", 37}, {"channels", 1}, {"filters", 1}});
  // A sum of one sign stalls in 16 bits.
  add_with_data(probes, "one_sign", {{"batch", 1}, {"channels", 701}},
                {Pattern::uniform(1, 3), Pattern::uniform(1, 3)});
  probe_special_values(probes, kX);
  probes.add({"", {{Dims{0, 3, 5, 7}}, {Dims{2, 3, 2, 2}}, {}}});
  add_sliding_factors(probes);
  probes.add_factor(std::vector<AttributeTexts>{{{"dilations", "2,1"}}});
  add_absence_factors(probes);
}

std::vector<AttributeSpec> attributes() {
  std::vector<AttributeSpec> all = sliding_attributes();
  all.insert(all.end(),
             {{"dilations", AttributeKind::kInts, "1,1"}, {"groups", AttributeKind::kInt, "1"}});
  return all;
}

const bool kConv2d = register_built_in({
    .name = "conv2d",
    .family = "matmul",
    .inputs = {{"x"}, {"weight"}, {.name = "bias", .optional = true}},
    .attributes = attributes(),
    .dtypes = float_types(),
    .infer = infer,
    .reference = reference,
    .rule = [](const Signature&) { return Rule::rounded_once(); },
    .kernel = kernel,
    .work =
        [](const Signature& signature) {
          return cube_work(signature, Convolution(signature).depth());
        },
    .probes = add_probes,
    .size_model = SizeModel{{{.name = "batch", .usual = 2, .most = 64},
                             {.name = "groups", .usual = 1, .most = 7},
                             {.name = "channels", .usual = 5, .most = 1025},
                             {.name = "filters", .usual = 7, .most = 257},
                             {.name = "window_rows", .usual = 3, .most = 7},
                             {.name = "window_columns", .usual = 2, .most = 7},
                             {.name = "more_rows", .usual = 8, .least = 0, .most = 257},
                             {.name = "more_columns", .usual = 11, .least = 0, .most = 1025}},
                            call_at},
});

}  // namespace

Convolution::Convolution(const Signature& signature)
    : groups(signature.attributes.integer("groups")) {
  const Dims& weight = require_rank(signature, kWeight, 4, "[filters, C / groups, rows, columns]");
  axes =
      sliding_of(signature, {weight[2], weight[3]}, require_integers(signature, "dilations", 2, 1));
  const Dims& x = signature.input(kX).shape;
  if (groups < 1 || x[1] % groups != 0 || weight[0] % groups != 0) {
    throw Refusal(Cause::kAttribute, "groups={} must divide the {} channels and the {} filters",
                  groups, x[1], weight[0]);
  }
  batch = x[0];
  channels = x[1] / groups;
  filters = weight[0] / groups;
  if (channels == 0 || weight[1] != channels) {
    throw Refusal(
        Cause::kShape,
        "each filter has {} channels and each group of x has {}. They must be equal, and not 0",
        weight[1], channels);
  }
  require_shape(signature, kBias, {weight[0]});
}

BoxGrid Convolution::tiles(int64_t tile_filters, const Dims& positions) const {
  return {Box::whole({batch, groups, filters, axes[0].positions(), axes[1].positions()}),
          {1, 1, tile_filters, positions[0], positions[1]}};
}

Box Convolution::in_output(const Box& tile) const {
  const Dims& at = tile.starts;
  return {{at[0], at[1] * filters + at[2], at[3], at[4]},
          {1, tile.shape[2], tile.shape[3], tile.shape[4]}};
}

Box Convolution::in_image(const Box& tile) const {
  Box box{{tile.starts[0], tile.starts[1] * channels}, {1, channels}};
  for (size_t i = 0; i < 2; ++i) {
    const int64_t start = axes[i].start(tile.starts[3 + i]);
    const int64_t first = std::clamp<int64_t>(start, 0, axes[i].extent - 1);
    box.starts.push_back(first);
    box.shape.push_back(
        std::clamp(start + axes[i].span(tile.shape[3 + i]), first + 1, axes[i].extent) - first);
  }
  return box;
}

}  // namespace optest::matmul::conv
