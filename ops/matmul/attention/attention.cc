// attention: softmax(q k^T scale + mask) v, for each head.

#include <algorithm>
#include <cmath>

#include "optest/op/registry.h"
#include "optest/ops/common/axes.h"
#include "optest/ops/common/probing.h"
#include "optest/ops/common/requirements.h"
#include "optest/ops/matmul/attention/flash.h"
#include "optest/ops/matmul/attention/probes.h"

namespace optest::attention::dense {
namespace {

enum : uint8_t { kQ, kK, kV, kMask };

Dims score_shape(const Signature& signature) {
  Dims shape = signature.input(kQ).shape;
  shape[3] = signature.input(kK).shape[2];
  return shape;
}

TensorSpec infer(const Signature& signature) {
  const Dims& q = require_rank(signature, kQ, 4, "[B, H, S, D]");
  const Dims& k = require_rank(signature, kK, 4, "[B, H, S, D]");
  const Dims& v = require_rank(signature, kV, 4, "[B, H, S, D]");
  require_last_axis(signature, kQ);
  require_last_axis(signature, kV);
  require_shape(signature, kK, {q[0], k[1], k[2], q[3]});
  require_shape(signature, kV, {q[0], k[1], k[2], v[3]});
  require_whole_groups(q[1], k[1]);
  require_not_negative(signature, "softcap");
  for (const char* window : {"window_left", "window_right"}) {
    if (signature.attributes.integer(window) < -1) {
      throw Refusal(Cause::kAttribute, "{} must be 0 or more, or -1 for none", window);
    }
  }
  if (const Dims scores = score_shape(signature);
      signature.has_input(kMask) &&
      broadcast_shapes(signature.input(kMask).shape, scores) != scores) {
    throw Refusal(Cause::kShape, "a mask of {} does not broadcast to the scores, {}",
                  shape_text(signature.input(kMask).shape), shape_text(scores));
  }
  return {signature.data_type(), {q[0], q[1], q[2], v[3]}};
}

// Windows are measured from the diagonal, which starts at the top left unless it ends at the
// bottom right.
Scoring scoring_of(const Signature& signature) {
  const Attributes& attributes = signature.attributes;
  const Dims scores = score_shape(signature);
  const int64_t diagonal =
      attributes.choice("causal") == "bottom_right" ? scores[3] - scores[2] : 0;
  const auto reach = [&](const char* window) {
    return attributes.integer(window) < 0 ? Band::kUnbounded
                                          : std::min(attributes.integer(window), Band::kUnbounded);
  };
  return {attributes.real("scale"),
          attributes.real("softcap"),
          {diagonal - reach("window_left"),
           diagonal + (attributes.choice("causal") == "none" ? reach("window_right") : 0)}};
}

template <class View>
struct HeadViews {
  HeadViews(const Signature& signature, const std::vector<View>& inputs, int64_t index) {
    const int64_t heads = inputs[kQ].shape()[1];
    at = {index / heads, index % heads};
    const Dims shared = {at[0], at[1] / (heads / inputs[kK].shape()[1])};
    queries = at_index(inputs[kQ], at);
    run = {at_index(inputs[kK], shared), at_index(inputs[kV], shared)};
    if (inputs[kMask].present()) {
      mask = at_index(inputs[kMask].broadcast_to(score_shape(signature)), at);
    }
  }

  Dims at;
  View queries;
  Run<View> run;
  View mask;
};

Reference dense_reference(const Call& call, const Contract& contract) {
  const Dims& q = call.inputs[kQ].shape();
  return reference(
      call, contract, scoring_of(call.signature), q[0] * q[1], q[2], [&call](int64_t index) {
        const HeadViews views(call.signature, call.inputs, index);
        return Head{{views.at[0], views.at[1], 0}, views.queries, views.mask, {views.run}};
      });
}

void kernel(const Launch& launch) {
  const Dims scores = score_shape(launch.signature);
  const auto head_at = [&](int64_t index) {
    const HeadViews views(launch.signature, launch.inputs, index);
    const npu::Global& lse = launch.outputs[1];
    return DeviceHead{views.queries, at_index(launch.output, views.at),
                      lse.present() ? at_index(lse, views.at) : lse, views.mask,
                      [run = views.run](npu::Core&, int64_t first, int64_t count) {
                        return std::vector<Run<npu::Global>>{{sliced(run.keys, 0, first, count),
                                                              sliced(run.values, 0, first, count)}};
                      }};
  };
  const int64_t heads = scores[0] * scores[1];
  launch_flash(launch, {scoring_of(launch.signature), heads, scores[3], head_at,
                        [&](npu::Core&) { return Dims(heads, scores[3]); }});
}

// Only the pairs inside the band count.
Work work(const Signature& signature) {
  const Dims scores = score_shape(signature);
  const Band band = scoring_of(signature).band;
  double pairs = 0;
  for (int64_t row = 0; row < scores[2]; ++row) {
    const auto [first, end] = band.range(row, 1, scores[3]);
    pairs += static_cast<double>((end - first) * scores[0] * scores[1]);
  }
  Work least = Work::touching_all(
      signature,
      2 * pairs * static_cast<double>(signature.input(kQ).shape[3] + signature.input(kV).shape[3]));
  least.unit = npu::Unit::kCube;
  return least;
}

SizedCall call_at(const Sizes& sizes, const AttributeTexts& /*attributes*/) {
  const int64_t batch = sizes.at("batch");
  const int64_t heads = sizes.at("key_heads");
  const int64_t queries = sizes.at("queries");
  const int64_t keys = sizes.at("keys");
  const Dims k = {batch, heads, keys, sizes.at("depth")};
  return {{{batch, heads * sizes.at("group"), queries, k[3]}, k, k, {batch, 1, queries, keys}}};
}

void add_probes(Probes& probes) {
  const auto add = [&](const std::string& label, const Sizes& sizes,
                       const AttributeTexts& attributes = {},
                       const std::vector<std::optional<Pattern>>& data = {}) -> Probe& {
    Probe& probe = add_with_data(probes, label, sizes, data);
    probe.inputs[kMask] = {};
    probe.attributes = attributes;
    return probe;
  };
  const auto lengths = [](int64_t queries, int64_t keys, int64_t depth = 64) {
    return Sizes{
        {"batch", 1}, {"key_heads", 1}, {"queries", queries}, {"keys", keys}, {"depth", depth}};
  };
  add("round", lengths(128, 128)).vary_placement = true;
  add("ragged", {}).vary_placement = true;
  probe_each_size(probes);
  for (const int64_t depth : {32, 80, 96, 128, 256}) add("", lengths(9, 131, depth));
  for (const auto& [queries, keys] :
       {std::pair(128, 128), {173, 173}, {1, 1025}, {41, 173}, {173, 41}}) {
    for (const char* causal : {"top_left", "bottom_right"}) {
      add("causal", lengths(queries, keys), {{"causal", causal}});
    }
  }
  add("window", lengths(173, 173), {{"causal", "top_left"}, {"window_left", "37"}});
  add("window", lengths(41, 300), {{"causal", "bottom_right"}, {"window_left", "128"}});
  add("window", lengths(173, 131), {{"window_left", "0"}, {"window_right", "5"}});
  add("softcap", {}, {{"softcap", "5"}}, {Pattern::normal(0, 4)});
  add("", {}, {{"scale", "0.5"}});
  for (const auto& [label, q, k, v] : attention_data()) {
    for (const Sizes& sizes : {lengths(9, 173, 128), lengths(3, 4099)}) {
      add(label, sizes, {}, {q, k, v});
    }
  }
  add("long", lengths(2, kLongLength, 16), {}, {{}, {}, Pattern::normal(1, 0.25)});
  // The greatest score comes first, or last, or grows by more than exp can undo.
  for (const int64_t key : {0, 1100, -1}) {
    add("sink", lengths(5, 2053), {},
        {Pattern::normal(1, 1), Pattern::normal(0, 1).with({{key == 1100 ? 16 : 1, {key, {}}}})});
  }
  for (const size_t input : {kQ, kK, kV}) {
    add("nan", {}).inputs[input].data = Pattern::normal(0, 1).with({{std::nan(""), {-1, 0, 2, 3}}});
  }

  // Rows that see nothing at all, or nothing in their first tiles.
  const PlantedValue::Span start(0, 260);
  for (const DType dtype : {DType::kBool, probes.dtype}) {
    const Number hidden = dtype == DType::kBool ? Number(0) : Number(-HUGE_VAL);
    const Pattern usual = dtype == DType::kBool ? Pattern::mix({0, 1, 1}) : Pattern::normal(0, 2);
    Probe& probe = probes.add_sized("hidden_rows", lengths(9, 300));
    probe.inputs[kMask].data = usual.with({{hidden, {1, {}}}, {hidden, {{3, 6}, start}}});
    probe.inputs[kMask].dtype = dtype;
    for (const Dims& mask : std::vector<Dims>{{9, 41}, {2, 1, 1, 41}, {1, 4, 9, 41}}) {
      probes.add({"mask",
                  {{Dims{2, 4, 9, 32}},
                   {Dims{2, 2, 41, 32}},
                   {Dims{2, 2, 41, 32}},
                   {mask, usual, dtype}}});
    }
  }
  Probe& capped = probes.add_sized("softcap");
  capped.attributes = {{"softcap", "2"}};
  capped.inputs[kMask].dtype = probes.dtype;
  probes.add(
      {"narrow_values", {{Dims{1, 2, 9, 192}}, {Dims{1, 2, 41, 192}}, {Dims{1, 2, 41, 128}}, {}}});
  probes.add({"", {{Dims{1, 2, 0, 8}}, {Dims{1, 2, 5, 8}}, {Dims{1, 2, 5, 8}}, {}}});
  add_absence_factors(probes);
  probes.add_factor(
      std::vector<AttributeTexts>{{{"causal", "top_left"}}, {{"causal", "bottom_right"}}});
  probes.add_factor(std::vector<AttributeTexts>{{{"window_left", "7"}}, {{"softcap", "30"}}});
}

Rule rule(const Signature& /*signature*/) { return Rule::rounded_once(); }

const bool kAttention = register_built_in({
    .name = "attention",
    .family = "matmul",
    .inputs = {{"q"},
               {"k"},
               {"v"},
               {.name = "mask",
                .dtypes = DTypes{DType::kBool} + float_types(),
                .optional = true,
                .role = Role::kMask}},
    .attributes = {scale_attribute(),
                   {"causal", AttributeKind::kChoice, "none", {"none", "top_left", "bottom_right"}},
                   {"window_left", AttributeKind::kInt, "-1"},
                   {"window_right", AttributeKind::kInt, "-1"},
                   {"softcap", AttributeKind::kFloat, "0"}},
    .dtypes = float_types(),
    .kernel = kernel,
    .usual_data =
        [](const Signature& signature, size_t input) {
          return signature.input(input).dtype == DType::kBool ? Pattern::mix({0, 1, 1, 1})
                                                              : Pattern::normal(0, 1);
        },
    .work = work,
    .probes = add_probes,
    .outputs = {{.name = "output", .infer = infer, .reference = dense_reference, .rule = rule},
                {.name = "lse",
                 .infer =
                     [](const Signature& signature) {
                       const Dims& q = signature.input(kQ).shape;
                       return TensorSpec{DType::kFloat32, {q[0], q[1], q[2]}};
                     },
                 .reference = dense_reference,
                 .rule = rule,
                 .optional = true}},
    .size_model = SizeModel{{{.name = "batch", .usual = 2, .most = 7},
                             {.name = "key_heads", .usual = 2, .most = 7},
                             {.name = "group", .usual = 3, .most = 7},
                             {.name = "queries", .usual = 19, .most = 1025},
                             {.name = "keys", .usual = 41, .least = 0, .most = 7680},
                             {.name = "depth", .usual = 40, .most = 257}},
                            call_at},
});

}  // namespace
}  // namespace optest::attention::dense
