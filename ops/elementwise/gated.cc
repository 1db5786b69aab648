// swiglu and geglu: the activation of one half of the last axis, times the other half.

#include <cmath>
#include <vector>

#include "optest/op/registry.h"
#include "optest/ops/common/axes.h"
#include "optest/ops/common/boxwise.h"
#include "optest/ops/common/probing.h"
#include "optest/ops/common/requirements.h"
#include "optest/ops/common/vector_math.h"

namespace optest::gated {
namespace {

using npu::Value;

struct Activation {
  Noisy (*reference)(const Evaluation&, double gate);
  Value (*kernel)(const Attributes&, const Value& gate);
};

TensorSpec infer(const Signature& signature) {
  TensorSpec output = signature.input(0);
  if (output.shape.empty() || output.shape.back() % 2 != 0) {
    throw Refusal(Cause::kShape, "x has the shape {}, and its last axis must have two equal halves",
                  shape_text(output.shape));
  }
  output.shape.back() /= 2;
  return output;
}

// Where exp(-z) overflows float32, kernels give zero.
Noisy logistic(const Arithmetic& math, Noisy z) {
  if (z.value < -87) return {std::exp(z.value), std::exp(z.value)};
  return math.reciprocal(1 + math.exp(-z));
}

Noisy silu(const Evaluation& evaluation, double gate) {
  return gate * logistic(evaluation.math, gate);
}

// Kernels add 1 to erf or tanh, and so lose a far negative gate to cancellation.
Noisy gelu(const Evaluation& evaluation, double gate) {
  using vector_math::kCubic, vector_math::kRootHalf, vector_math::kTwiceScale;
  if (evaluation.call.attributes().choice("approximate") == "tanh") {
    const double z = kTwiceScale * (gate + kCubic * gate * gate * gate);
    const double of_tanh = evaluation.contract.fast_math ? 0x1p-11 : 5 * noisy::kUlp;
    return gate * Noisy(1 / (1 + std::exp(-z)), of_tanh / 2 + kRoundoff);
  }
  return gate * Noisy(std::erfc(-gate * kRootHalf) / 2, 16 * noisy::kUlp / 2);
}

std::vector<Noisy> products(const Activation& activation, Evaluation& evaluation, Box box) {
  const std::vector<double> gates = evaluation.read(0, box);
  box.starts.back() += evaluation.call.output().shape.back();
  const std::vector<double> factors = evaluation.read(0, box);
  std::vector<Noisy> results(gates.size());
  for (size_t i = 0; i < gates.size(); ++i) {
    const Noisy active = evaluation.kept(activation.reference(evaluation, gates[i]));
    // The limit at -infinity is 0, and the formula gives NaN. So does 0 times an infinite factor.
    const bool may_vanish = std::abs(active.value) <= active.noise + 0x1p-24;
    if (std::isinf(gates[i]) || (std::isinf(factors[i]) && may_vanish)) {
      evaluation.admit(0 * factors[i]);
      evaluation.admit(std::nan(""));
    }
    results[i] = evaluation.math.may_round(active) * factors[i];
  }
  return results;
}

void launch_gated(const Activation& activation, const Launch& launch) {
  const npu::Global& x = launch.inputs[0];
  const int64_t half = launch.output.shape().back();
  const npu::Global gates = sliced(x, x.rank() - 1, 0, half);
  const npu::Global factors = sliced(x, x.rank() - 1, half, half);
  for_each_tile(launch.device, {launch.output.shape()}, launch.tiling,
                [&](npu::Lanes& lanes, const Box& box) {
                  const Value active =
                      activation.kernel(launch.attributes(), lanes.load(gates.window(box)));
                  lanes.store(launch.output.window(box), active * lanes.load(factors.window(box)));
                });
}

void add_probes(Probes& probes) {
  probe_each_size(probes);
  probes.add_sized("round", {{"rows", 64}, {"half", 256}}).vary_placement = true;
  for (const int64_t half : {11008, 14336}) probes.add_sized("", {{"rows", 3}, {"half", half}});
  const Sizes many = {{"rows", 41}};
  add_with_data(probes, "wide", many, {Pattern::normal(0, 8)});
  add_with_data(probes, "tails", many, {Pattern::uniform(-120, 120)});
  add_with_data(probes, "small", many, {Pattern::spread(0x1p-12, 1)});
  probe_special_values(probes, 0);
  for (const Dims& shape : std::vector<Dims>{{346}, {3, 5, 14}, {3, 2, 5, 2, 6}, {0, 14}}) {
    probes.add({"", {{shape}}}).vary_placement = shape.size() == 3;
  }
  if (probes.op.has_attribute("approximate")) {
    probes.add_sized("", many).attributes["approximate"] = "tanh";
    probes.add_factor(std::vector<AttributeTexts>{{{"approximate", "tanh"}}});
  }
  if (probes.huge) probes.add_sized("huge", {{"rows", kHugeLength / 1024 + 1}, {"half", 512}});
}

bool add_gated(const char* name, std::vector<AttributeSpec> attributes, Activation activation) {
  return register_built_in({
      .name = name,
      .family = "elementwise",
      .inputs = {{"x"}},
      .attributes = std::move(attributes),
      .dtypes = float_types(),
      .infer = infer,
      .reference =
          [activation](const Call& call, const Contract& contract) {
            return elementwise_reference(call, contract, std::bind_front(products, activation));
          },
      .rule = [](const Signature&) { return Rule::rounded_once(); },
      .kernel = std::bind_front(launch_gated, activation),
      .probes = add_probes,
      .size_model = SizeModel{{{.name = "rows", .usual = 9}, {.name = "half", .usual = 173}},
                              [](const Sizes& sizes, const AttributeTexts&) {
                                return SizedCall{{{sizes.at("rows"), 2 * sizes.at("half")}}};
                              }},
  });
}

const bool kSwiglu = add_gated("swiglu", {}, {silu, [](const Attributes&, const Value& gate) {
                                                return gate / (exp(gate * -1) + 1);
                                              }});

const bool kGeglu =
    add_gated("geglu", {{"approximate", AttributeKind::kChoice, "none", {"none", "tanh"}}},
              {gelu, [](const Attributes& attributes, const Value& gate) {
                 return vector_math::gelu(gate, attributes.choice("approximate") == "tanh");
               }});

}  // namespace
}  // namespace optest::gated
