// grouped_lookup(tables, index, scale): out[h][t] = scale[h] * tables[group of h][index[h][t]]. Its
// calls are legal only if the heads are a multiple of the groups, and every index is in range.

#include <algorithm>
#include <vector>

#include "optest/op/registry.h"

namespace optest {
namespace {

enum : uint8_t { kTables, kIndex, kScale };

int64_t table_length(const Signature& signature) { return signature.input(kTables).shape[1]; }

TensorSpec infer(const Signature& signature) {
  const Dims& tables = signature.input(kTables).shape;
  const Dims& index = signature.input(kIndex).shape;
  if (tables.size() != 2 || index.size() != 2 || element_count(tables) == 0 ||
      index[0] % tables[0] != 0 || signature.input(kScale).shape != Dims{index[0]}) {
    throw Refusal(Cause::kShape, "the heads must be a multiple of the groups, with a scale each");
  }
  return {signature.data_type(), index};
}

void require_valid_index(const Call& call) {
  for (const int64_t position : call.inputs[kIndex].to_integers()) {
    if (position < 0 || position >= table_length(call.signature)) {
      throw Refusal(Cause::kIndex, "index {} is out of range", position);
    }
  }
}

void make_index_valid(const Call& call, const Tensor& input) {
  std::vector<int64_t> index = input.to_integers();
  for (int64_t& position : index) {
    position = std::clamp<int64_t>(position, 0, table_length(call.signature) - 1);
  }
  input.write(0, std::span<const int64_t>(index));
}

Reference reference(const Call& call, const Contract& /*contract*/) {
  const std::vector<double> tables = call.inputs[kTables].to_doubles();
  const std::vector<int64_t> index = call.inputs[kIndex].to_integers();
  const std::vector<double> scale = call.inputs[kScale].to_doubles();
  const Dims& shape = call.output().shape;
  const int64_t heads_per_group = shape[0] / call.inputs[kTables].shape()[0];
  std::vector<double> values(index.size());
  for (int64_t i = 0; i < std::ssize(index); ++i) {
    const int64_t head = i / shape[1];
    const int64_t table = head / heads_per_group * table_length(call.signature);
    values[i] = scale[head] * tables[table + index[i]];
  }
  return flat_reference(shape, [values](int64_t begin, int64_t end, ReferenceSink& sink) {
    for (int64_t first = begin; first < end; first += kBlockSize) {
      sink.expect({first, std::span(values).subspan(first, std::min(kBlockSize, end - first))});
    }
  });
}

SizedCall call_at(const Sizes& sizes, const AttributeTexts& /*attributes*/) {
  const int64_t heads = sizes.at("groups") * sizes.at("heads_per_group");
  return {{{sizes.at("groups"), sizes.at("length")}, {heads, sizes.at("tokens")}, {heads}}};
}

const bool kGroupedLookup = register_operator({
    .name = "grouped_lookup",
    .family = "examples",
    .inputs = {{"tables"},
               {.name = "index",
                .dtypes = {DType::kInt32},
                .role = Role::kIndex,
                .derive = make_index_valid},
               {.name = "scale", .role = Role::kScale}},
    .dtypes = {DType::kFloat32},
    .infer = infer,
    .reference = reference,
    .rule = [](const Signature&) { return Rule::correctly_rounded(); },
    .kernel = [](const Launch&) { throw Unsupported("it has no kernel for the NPU model"); },
    .check_values = require_valid_index,
    .probes = probe_each_size,
    .size_model = SizeModel{{{.name = "groups", .usual = 3, .most = 64},
                             {.name = "heads_per_group", .usual = 5, .most = 64},
                             {.name = "length", .usual = 37},
                             {.name = "tokens", .usual = 11, .most = 1025}},
                            call_at},
});

}  // namespace
}  // namespace optest
