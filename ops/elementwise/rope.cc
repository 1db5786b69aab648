// Rotary position embedding, as ONNX's RotaryEmbedding: pairs of each head's elements are rotated.

#include <array>
#include <cmath>
#include <vector>

#include "optest/npu/expressions.h"
#include "optest/op/registry.h"
#include "optest/ops/common/axes.h"
#include "optest/ops/common/boxwise.h"
#include "optest/ops/common/moves.h"
#include "optest/ops/common/probing.h"
#include "optest/ops/common/requirements.h"

namespace optest::rope {
namespace {

using npu::Global;
using npu::Value;

enum : uint8_t { kX, kCos, kSin, kPositions };

TensorSpec infer(const Signature& signature) {
  const Dims& x = require_rank(signature, kX, 4, "[B, H, S, D]");
  const bool looks_up = signature.has_input(kPositions);
  const Dims& table = looks_up ? require_rank(signature, kCos, 2, "[P, R/2], given positions")
                               : require_rank(signature, kCos, 3, "[B, S, R/2], without positions");
  if (!looks_up) require_shape(signature, kCos, {x[0], x[2], table.back()});
  require_shape(signature, kSin, table);
  require_shape(signature, kPositions, {x[0], x[2]});
  if (2 * table.back() > x[3]) {
    throw Refusal(Cause::kShape, "the tables rotate {} pairs, but a head has only {} elements",
                  table.back(), x[3]);
  }
  return signature.input(kX);
}

std::vector<Noisy> rotated(Evaluation& evaluation, const Box& box) {
  const Call& call = evaluation.call;
  const int64_t width = call.output().shape[3];
  const int64_t pairs = call.inputs[kCos].shape().back();
  const bool interleaved = call.attributes().flag("interleaved");
  const BoxGrid heads(box, {1, 1, 1, box.shape[3]});
  std::vector<Noisy> results;
  for (int64_t i = 0; i < heads.size(); ++i) {
    const Dims at = heads[i].starts;
    const std::vector<double> x = evaluation.read(kX, {{at[0], at[1], at[2], 0}, {1, 1, 1, width}});
    Dims token = {at[0], at[2]};
    if (const Tensor& positions = call.inputs[kPositions]; positions.present()) {
      token = at_index(positions, token).to_integers();
    }
    const std::vector<double> cos = evaluation.read(at_index(call.inputs[kCos], token));
    const std::vector<double> sin = evaluation.read(at_index(call.inputs[kSin], token));
    const auto product = [&](Noisy a, Noisy b) {
      return evaluation.may_round(evaluation.kept(a * b));
    };
    for (int64_t d = at[3]; d < at[3] + box.shape[3]; ++d) {
      if (d >= 2 * pairs) {
        results.emplace_back(x[d]);
        continue;
      }
      const int64_t pair = interleaved ? d / 2 : d % pairs;
      const int64_t partner = interleaved ? d ^ 1 : (d + pairs) % (2 * pairs);
      const double turned = partner > d ? -x[partner] : x[partner];
      results.push_back(product(x[d], cos[pair]) + product(turned, sin[pair]));
    }
  }
  return results;
}

// Both tables as [B, S, R/2]: if there are positions, the scalar unit steers a copy of each row.
std::array<Global, 2> tables_by_token(const Launch& launch) {
  const Global& positions = launch.inputs[kPositions];
  std::array tables = {launch.inputs[kCos], launch.inputs[kSin]};
  if (!positions.present()) return tables;
  const Dims shape = {positions.shape()[0], positions.shape()[1], tables[0].shape()[1]};
  std::array picked = {launch.device.workspace(tables[0].dtype(), shape),
                       launch.device.workspace(tables[1].dtype(), shape)};
  for_each_tile(
      launch.device, {shape}, without_axes(launch.tiling), [&](npu::Lanes& lanes, const Box& box) {
        const std::vector<int64_t> rows = lanes.core().scalar_read(
            positions.window({{box.starts[0], box.starts[1]}, {box.shape[0], box.shape[1]}}));
        lanes.core().order(npu::Pipe::kScalar, npu::Pipe::kCopyIn);
        const BoxGrid tokens(box, {1, 1, box.shape[2]});
        for (int64_t i = 0; i < tokens.size(); ++i) {
          const Box row{{rows[i], box.starts[2]}, {1, box.shape[2]}};
          for (const int t : {0, 1}) lanes.move(picked[t].window(tokens[i]), tables[t].window(row));
        }
      });
  return picked;
}

void kernel(const Launch& launch) {
  const Global& x = launch.inputs[kX];
  if (x.size() == 0) return;
  const int64_t pairs = launch.inputs[kCos].shape().back();
  const int64_t rest = x.shape()[3] - 2 * pairs;
  if (rest > 0) {
    copy_window(launch.device, sliced(launch.output, 3, 2 * pairs, rest),
                sliced(x, 3, 2 * pairs, rest), launch.tiling);
  }
  if (pairs == 0) return;
  const bool interleaved = launch.attributes().flag("interleaved");
  const auto half = [&](const Global& whole, int64_t which) {
    return interleaved ? sliced(whole, 3, which, pairs, 2) : sliced(whole, 3, which * pairs, pairs);
  };
  const std::array<Global, 2> tables = tables_by_token(launch);
  const Global cos = with_axis(tables[0], 1, x.shape()[1]);
  const Global sin = with_axis(tables[1], 1, x.shape()[1]);
  for_each_tile(launch.device, {cos.shape()}, launch.tiling,
                [&](npu::Lanes& lanes, const Box& box) {
                  const Value first = lanes.load(half(x, 0).window(box));
                  const Value second = lanes.load(half(x, 1).window(box));
                  const Value c = lanes.load(cos.window(box));
                  const Value s = lanes.load(sin.window(box));
                  lanes.store(half(launch.output, 0).window(box), first * c - second * s);
                  lanes.store(half(launch.output, 1).window(box), second * c + first * s);
                });
}

SizedCall call_at(const Sizes& sizes, const AttributeTexts& /*attributes*/) {
  const int64_t batch = sizes.at("batch");
  const int64_t tokens = sizes.at("tokens");
  const int64_t pairs = sizes.at("pairs");
  const Dims table = {sizes.at("positions"), pairs};
  return {{{batch, sizes.at("heads"), tokens, 2 * pairs + sizes.at("passed")},
           table,
           table,
           {batch, tokens}}};
}

void add_probes(Probes& probes) {
  probe_each_size(probes);
  const Sizes round = {{"heads", 8}, {"tokens", 64}, {"pairs", 64}, {"passed", 0}};
  probes.add_sized("round", round).vary_placement = true;
  probes.add_sized("partial", {{"pairs", 16}, {"passed", 96}});
  probes.add_sized("").attributes["interleaved"] = "true";
  probes.add_sized("in_order", round).inputs[kPositions].data = Pattern::cycle({0, 1, 2, 3, 4});
  probes.add_sized("far_positions", {{"positions", kLongLength}}).inputs[kPositions].data =
      Pattern::uniform(kLongLength - 600, kLongLength);
  add_with_data(probes, "magnitudes", {}, {Pattern::spread(0x1p-12, 0x1p12)});
  probe_special_values(probes, kX);
  for (const Dims& x :
       std::vector<Dims>{{2, 3, 7, 26}, {2, 8, 64, 128}, {1, 1, 1, 2}, {2, 3, 0, 8}}) {
    const Dims table = {x[0], x[2], x[3] / 2};
    probes.add({"own_tables", {{x}, {table}, {table}, {}}}).vary_placement = x[3] == 26;
  }
  probes.add_factor(std::vector<AttributeTexts>{{{"interleaved", "true"}}});
  add_type_factor(probes, {kCos, kSin}, DType::kFloat32);
  add_type_factor(probes, {kPositions}, DType::kInt32);
}

Parameter table_parameter(const char* name) {
  return {.name = name, .dtypes = float_types(), .usually_data_type = true};
}

const bool kRope = register_built_in({
    .name = "rope",
    .family = "elementwise",
    .inputs = {{"x"},
               table_parameter("cos"),
               table_parameter("sin"),
               {.name = "positions",
                .dtypes = {DType::kInt64, DType::kInt32},
                .optional = true,
                .role = Role::kIndex,
                .derive =
                    [](const Call& call, const Tensor& input) {
                      bring_into_range(input, 0, call.signature.input(kCos).shape[0]);
                    }}},
    .attributes = {{"interleaved", AttributeKind::kBool, "false"}},
    .dtypes = float_types(),
    .infer = infer,
    .reference =
        [](const Call& call, const Contract& contract) {
          return elementwise_reference(call, contract, rotated, 2);
        },
    .rule = [](const Signature&) { return Rule::rounded_once(); },
    .kernel = kernel,
    .check_values =
        [](const Call& call) {
          if (!call.inputs[kPositions].present()) return;
          require_in_range(call, kPositions, 0, call.inputs[kCos].shape()[0]);
        },
    .usual_data =
        [](const Signature& signature, size_t input) {
          if (input == kPositions) return indices_below(signature.input(kCos).shape[0]);
          return input == kX ? Pattern::normal(0, 1) : Pattern::uniform(-1, 1);
        },
    .may_run_in_place = true,
    .probes = add_probes,
    .size_model = SizeModel{{{.name = "batch", .usual = 2, .most = 257},
                             {.name = "heads", .usual = 3, .most = 257},
                             {.name = "tokens", .usual = 7, .most = 7680},
                             {.name = "pairs", .usual = 13, .most = 257},
                             {.name = "passed", .usual = 6, .least = 0, .most = 64},
                             {.name = "positions", .usual = 41, .least = 5, .most = 1025}},
                            call_at},
});

}  // namespace
}  // namespace optest::rope
