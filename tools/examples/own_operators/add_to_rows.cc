// add_to_rows(table!, x) -> before?: adds x to every row of table in place, and can also return the
// table as it was. It shows a written argument, an optional output and named sizes.

#include <array>

#include "optest/npu/expressions.h"
#include "optest/op/registry.h"

namespace optest {
namespace {

TensorSpec infer_table(const Signature& signature) {
  const TensorSpec& table = signature.input(0);
  if (table.rank() != 2 || signature.input(1).shape != Dims{table.shape[1]}) {
    throw Refusal(Cause::kShape, "table must be a matrix, and x as long as its rows");
  }
  return table;
}

Reference updated_table(const Call& call, const Contract& /*contract*/) {
  const Tensor table = call.inputs[0];
  const Tensor x = call.inputs[1].broadcast_to(table.shape());
  return flat_reference(table.shape(), [=](int64_t begin, int64_t end, ReferenceSink& sink) {
    std::array<double, kBlockSize> sums;
    std::array<double, kBlockSize> terms;
    for (int64_t first = begin; first < end; first += kBlockSize) {
      const size_t count = std::min(kBlockSize, end - first);
      table.read(first, std::span(sums.data(), count));
      x.read(first, std::span(terms.data(), count));
      for (size_t i = 0; i < count; ++i) sums[i] += terms[i];
      sink.expect({first, {sums.data(), count}});
    }
  });
}

Reference table_before(const Call& call, const Contract& /*contract*/) {
  return copied_reference({{Box::whole(call.output().shape), call.inputs[0]}});
}

void add_to_rows_kernel(const Launch& launch) {
  const npu::Global& table = launch.inputs[0];
  const npu::Global x = launch.inputs[1].broadcast_to(table.shape());
  const npu::Global& before = launch.outputs[1];
  npu::for_each_tile(launch.device, {table.shape()}, launch.tiling,
                     [&](npu::Lanes& lanes, const Box& box) {
                       const npu::Value old = lanes.load(table.window(box));
                       if (before.present()) lanes.store(before.window(box), old);
                       lanes.store(launch.outputs[0].window(box), old + lanes.load(x.window(box)));
                     });
}

SizedCall call_at(const Sizes& sizes, const AttributeTexts& /*attributes*/) {
  return {{{sizes.at("rows"), sizes.at("width")}, {sizes.at("width")}}};
}

const bool kAddToRows = register_operator({
    .name = "add_to_rows",
    .family = "examples",
    .inputs = {{"table"}, {"x"}},
    .dtypes = {DType::kFloat32},
    .kernel = add_to_rows_kernel,
    .probes = probe_each_size,
    .outputs = {{.name = "table",
                 .infer = infer_table,
                 .reference = updated_table,
                 .rule = [](const Signature&) { return Rule::correctly_rounded(); },
                 .writes = 0},
                {.name = "before",
                 .infer = infer_table,
                 .reference = table_before,
                 .rule = [](const Signature&) { return Rule::moved(); },
                 .optional = true}},
    .size_model = SizeModel{{{"rows", 5}, {"width", 37}}, call_at},
});

}  // namespace
}  // namespace optest
