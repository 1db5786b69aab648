// grouped_matmul: consecutive groups of a's rows, each times a matrix of its own, as in a mixture
// of experts.

#include <algorithm>
#include <numeric>
#include <vector>

#include "optest/op/registry.h"
#include "optest/ops/common/axes.h"
#include "optest/ops/common/probing.h"
#include "optest/ops/common/requirements.h"
#include "optest/ops/matmul/cube_core.h"
#include "optest/ops/matmul/panel.h"

namespace optest::matmul::grouped {
namespace {

enum : uint8_t { kA, kB, kSizes };

TensorSpec infer(const Signature& signature) {
  const Dims& a = require_rank(signature, kA, 2, "[T, K]");
  const Dims& b = require_rank(signature, kB, 3, "[G, K, N]");
  if (a[1] != b[1]) throw Refusal(Cause::kShape, "a has K = {}, but b has K = {}", a[1], b[1]);
  if (b[0] == 0) throw Refusal(Cause::kShape, "b has no groups");
  require_shape(signature, kSizes, {b[0]});
  const DType dtype = signature.data_type();
  return {is_float(dtype) ? dtype : DType::kInt32, {a[0], b[2]}};
}

void require_valid_sizes(const Call& call) {
  const int64_t rows = call.inputs[kA].shape()[0];
  int64_t total = 0;
  for (const int64_t size : call.inputs[kSizes].to_integers()) {
    if (size < 0 || size > rows) {
      throw Refusal(Cause::kIndex, "group_sizes holds {}, but a has {} rows", size, rows);
    }
    total += size;
  }
  if (total != rows) {
    throw Refusal(Cause::kIndex, "group_sizes add up to {}, but a has {} rows", total, rows);
  }
}

// Each group keeps its size while there are rows, and the last takes what is left.
void make_sizes_valid(const Call& call, const Tensor& input) {
  std::vector<int64_t> sizes = input.to_integers();
  int64_t left = call.signature.input(kA).shape[0];
  for (int64_t& size : sizes) left -= size = std::clamp<int64_t>(size, 0, left);
  sizes.back() += left;
  input.write(0, std::span<const int64_t>(sizes));
}

// A part of the output that belongs to one group.
struct Part {
  int64_t group;
  Box box;
};

std::vector<Part> parts_of(const Dims& sizes, int64_t columns, const Dims& extents) {
  std::vector<Part> parts;
  int64_t first = 0;
  for (int64_t group = 0; group < std::ssize(sizes); first += sizes[group++]) {
    const BoxGrid boxes({{first, 0}, {sizes[group], columns}}, extents);
    for (int64_t i = 0; i < boxes.size(); ++i) parts.push_back({group, boxes[i]});
  }
  return parts;
}

Reference reference(const Call& call, const Contract& contract) {
  const std::vector<Part> parts = parts_of(call.inputs[kSizes].to_integers(),
                                           call.output().shape[1], {kPanelRows, kPanelColumns});
  const auto evaluate = [&call, &contract, parts](int64_t index, ReferenceSink& sink) {
    const auto& [group, box] = parts[index];
    const Tensor a = sliced(call.inputs[kA], 0, box.starts[0], box.shape[0]);
    const Tensor b = sliced(at_index(call.inputs[kB], {group}), 1, box.starts[1], box.shape[1]);
    sink.enter(Region::of(box));
    expect_panel({box.shape[0], box.shape[1], a.shape()[1], a.dtype(), reader_of(a), reader_of(b)},
                 call, contract, sink);
  };
  return {std::ssize(parts), evaluate, true};
}

// Every core reads the sizes, lists the same views, and takes its share.
void kernel(const Launch& launch) {
  if (launch.output.size() == 0) return;
  const npu::Global& a = launch.inputs[kA];
  const npu::Global& b = launch.inputs[kB];
  const int64_t groups = b.shape()[0];
  // The plan is for groups of twice the mean size, as only the device knows the real ones.
  const int64_t rows = std::min(a.shape()[0], 2 * ceil_div(a.shape()[0], groups));
  const Problem problem({groups}, rows, a.shape()[1], b.shape()[2]);
  const CubePlan plan(launch.device.chip(), launch.tiling, problem, a.dtype(), false);
  const int cores = launch.tiling.core_limit(launch.device.chip(), npu::Unit::kCube);
  launch.device.launch(npu::Unit::kCube, cores, [&](npu::Core& core) {
    const std::vector<Part> views =
        parts_of(core.scalar_read(launch.inputs[kSizes]), problem.n, plan.view);
    core.order(npu::Pipe::kScalar, npu::Pipe::kCopyIn);
    CubeCore cube(core, plan);
    for (size_t i = core.id(); i < views.size(); i += cores) {
      cube.compute_view({Matrix(a), {b, false, {views[i].group}}}, views[i].box, {0, problem.k},
                        Matrix(launch.output));
    }
  });
}

void add_probes(Probes& probes) {
  probe_each_size(probes);
  const Sizes round = {{"rows", 512}, {"groups", 4}, {"k", 256}, {"n", 256}};
  add_with_data(probes, "round", round, {{}, {}, Pattern::constant(128)}).vary_placement = true;
  add_with_data(probes, "straddling", round, {{}, {}, Pattern::cycle({129, 127, 1, 255})});
  for (const std::vector<Number>& sizes : std::vector<std::vector<Number>>{
           {0, 20, 0, 23, 0}, {43, 0, 0, 0, 0}, {0, 0, 0, 0, 43}, {1, 0, 0, 41, 1}}) {
    add_with_data(probes, "empty_groups", {{"rows", 43}, {"groups", 5}},
                  {{}, {}, Pattern::cycle(sizes)});
  }
  probes.add_sized("many_experts", {{"rows", 173}, {"groups", 256}, {"k", 16}, {"n", 16}});
  // A sum of one sign stalls in 16 bits.
  add_with_data(probes, "one_sign", {{"k", 4099}},
                {Pattern::uniform(1, 3), Pattern::uniform(1, 3)});
  probe_special_values(probes, kA);
  add_type_factor(probes, {kSizes}, DType::kInt32);
}

const bool kGroupedMatmul = register_built_in({
    .name = "grouped_matmul",
    .family = "matmul",
    .inputs = {{"a"}, {"b"}, index_parameter("group_sizes", make_sizes_valid)},
    .dtypes = float_types() + DTypes{DType::kInt8},
    .infer = infer,
    .reference = reference,
    .rule = [](const Signature&) { return Rule::rounded_once(); },
    .kernel = kernel,
    .check_values = require_valid_sizes,
    .usual_data =
        [](const Signature& signature, size_t input) {
          if (input != kSizes) return Pattern::ordinary(signature.data_type());
          return indices_below(2 * signature.input(kA).shape[0] / signature.input(kB).shape[0] + 2);
        },
    .work =
        [](const Signature& signature) {
          return cube_work(signature, signature.input(kA).shape[1]);
        },
    .probes = add_probes,
    .size_model = SizeModel{{{.name = "rows", .usual = 41, .least = 0, .most = 7680},
                             {.name = "groups", .usual = 3, .most = 257},
                             {.name = "k", .usual = 37, .least = 0, .most = 7680},
                             {.name = "n", .usual = 19, .most = 1025}},
                            [](const Sizes& sizes, const AttributeTexts&) {
                              const int64_t groups = sizes.at("groups");
                              return SizedCall{{{sizes.at("rows"), sizes.at("k")},
                                                {groups, sizes.at("k"), sizes.at("n")},
                                                {groups}}};
                            }},
});

}  // namespace
}  // namespace optest::matmul::grouped
