// index_add and index_put: slabs of a source go to the places of x that indices name.

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "optest/npu/expressions.h"
#include "optest/op/registry.h"
#include "optest/ops/common/axes.h"
#include "optest/ops/common/boxwise.h"
#include "optest/ops/common/moves.h"
#include "optest/ops/common/probing.h"
#include "optest/ops/common/requirements.h"
#include "optest/tensor/convert.h"

namespace optest::transform::updates {
namespace {

using npu::Global;
using npu::Value;

// Either operator, seen with the indexed axes of x first, and the listing axis of the source.
struct Update {
  explicit Update(const Signature& signature) {
    const size_t rank = signature.input(0).rank();
    order = identity_permutation(rank);
    if (signature.op->has_attribute("accumulate")) {
      source = 1;
      for (size_t i = 2; i < signature.inputs.size(); ++i) indices.push_back(i);
      adds = signature.attributes.flag("accumulate");
      source_order = identity_permutation(signature.input(source).rank());
    } else {
      indices = {1};
      alpha = signature.attributes.real("alpha");
      const auto axis = order.begin() + normalise_axis(signature.attributes.integer("axis"), rank);
      std::rotate(order.begin(), axis, axis + 1);
      source_order = order;
    }
    shape = select(signature.input(0).shape, order);
  }

  Dims leading(const Dims& dims) const {
    return {dims.begin(), dims.begin() + std::ssize(indices)};
  }
  Dims trailing(const Dims& dims) const { return {dims.begin() + std::ssize(indices), dims.end()}; }

  // The row-major number of a slab of x.
  int64_t slab_at(const Dims& index) const {
    int64_t slab = 0;
    for (size_t axis = 0; axis < indices.size(); ++axis) {
      slab = slab * shape[axis] + (index[axis] < 0 ? index[axis] + shape[axis] : index[axis]);
    }
    return slab;
  }

  // Pairs of a slab of x and one of the source, in order. `read` gives an index input's entries.
  using Moves = std::vector<std::pair<int64_t, int64_t>>;
  template <class Read>
  Moves moves(const Read& read) const {
    std::vector<Dims> entries(indices.size());
    std::ranges::transform(indices, entries.begin(), read);
    Moves all;
    Dims index(indices.size());
    for (size_t i = 0; i < entries[0].size(); ++i) {
      for (size_t axis = 0; axis < index.size(); ++axis) index[axis] = entries[axis][i];
      all.emplace_back(slab_at(index), i);
    }
    std::ranges::sort(all);
    return all;
  }
  Moves moves_of(const Call& call) const {
    return moves([&](size_t input) { return call.inputs[input].to_integers(); });
  }
  auto moves_into(const Moves& all, const Dims& index) const {
    return std::ranges::equal_range(all, slab_at(index), {}, &Moves::value_type::first);
  }

  size_t source = 2;
  std::vector<size_t> indices;
  bool adds = true;
  double alpha = 1;
  Dims order;
  Dims source_order;
  Dims shape;
};

TensorSpec infer(const Signature& signature) {
  const Update update(signature);
  const TensorSpec& x = signature.input(0);
  if (update.indices.size() > x.rank()) {
    throw Refusal(Cause::kShape, "{} indices are too many for x of {}", update.indices.size(),
                  shape_text(x.shape));
  }
  const Dims& list = require_rank(signature, update.indices[0], 1, "a list");
  for (const size_t input : update.indices) require_shape(signature, input, list);
  Dims source = update.trailing(update.shape);
  source.insert(source.begin() + update.order[0], list[0]);
  require_shape(signature, update.source, source);
  if (!is_float(x.dtype) &&
      (update.alpha != std::trunc(update.alpha) || std::abs(update.alpha) > INT16_MAX)) {
    throw Refusal(Cause::kAttribute, "alpha={} must be an integer of 16 bits, for {}", update.alpha,
                  name_of(x.dtype));
  }
  return x;
}

void require_valid_indices(const Call& call) {
  const Update update(call.signature);
  for (size_t axis = 0; axis < update.indices.size(); ++axis) {
    require_in_range(call, update.indices[axis], -update.shape[axis], update.shape[axis]);
  }
  if (update.adds) return;
  const Update::Moves moves = update.moves_of(call);
  const auto twice = std::ranges::adjacent_find(moves, {}, &Update::Moves::value_type::first);
  if (twice == moves.end()) return;
  throw Refusal(Cause::kIndex,
                "the place {} is named twice, so without accumulate the result is not defined",
                list_text(unravel(twice->first, update.leading(update.shape))));
}

// The results for a box, whose axes are in the update's order.
std::vector<Noisy> updated(Evaluation& evaluation, const Update& update, const Update::Moves& moves,
                           const Box& box) {
  const Call& call = evaluation.call;
  const DType dtype = call.output().dtype;
  const Box within{update.trailing(box.starts), update.trailing(box.shape)};
  const Tensor source = call.inputs[update.source].permute(update.source_order);
  const auto arrivals = update.moves_into(moves, box.starts);
  const auto read = [&](int64_t slab) {
    return evaluation.read(at_index(source, {slab}).window(within));
  };
  const std::vector<double> x =
      !update.adds && !arrivals.empty()
          ? read(arrivals.front().second)
          : evaluation.read(call.inputs[0].permute(update.order).window(box));
  std::vector<Noisy> results(x.begin(), x.end());
  if (!update.adds || arrivals.empty()) return results;
  std::vector<Evaluation::Sum> sums(x.size(), Evaluation::Sum(evaluation));
  for (size_t i = 0; i < x.size(); ++i) sums[i].add(x[i]);
  for (const auto& [target, slab] : arrivals) {
    const std::vector<double> terms = read(slab);
    for (size_t i = 0; i < x.size(); ++i) {
      if (is_float(dtype)) {
        sums[i].add(update.alpha == 1 ? terms[i] : as_float32(update.alpha) * terms[i]);
      } else {
        results[i] = static_cast<double>(
            wrap_to(dtype, std::llround(results[i].value + update.alpha * terms[i])));
      }
    }
  }
  if (is_float(dtype)) std::ranges::transform(sums, results.begin(), &Evaluation::Sum::total);
  return results;
}

Reference reference(const Call& call, const Contract& contract) {
  const Update update(call.signature);
  Dims extents = call.output().shape;
  for (const int64_t axis : update.leading(update.order)) extents[axis] = 1;
  const auto formula = [update, moves = std::make_shared<Update::Moves>(update.moves_of(call))](
                           Evaluation& evaluation, const Box& box) {
    return updated(evaluation, update, *moves,
                   {select(box.starts, update.order), select(box.shape, update.order)});
  };
  return tiled_reference(call, contract, formula, npu::fill_extents(extents, 8 * kBlockSize), 1);
}

// Each slab of the output has one owner, which gathers all that goes to it: no atomics, and a
// float32 sum that is rounded once.
void kernel(const Launch& launch) {
  const Update update(launch.signature);
  if (launch.output.size() == 0) return;
  copy_window(launch.device, launch.output, launch.inputs[0], launch.tiling);
  const Global x = launch.inputs[0].permute(update.order);
  const Global output = launch.output.permute(update.order);
  const Global source = launch.inputs[update.source].permute(update.source_order);
  if (source.size() == 0) return;
  npu::Tiling tiling = launch.tiling;
  reorder_axes(tiling, launch.output.shape(), update.order);
  // Every tile reads all the indices, so the tiles are few: a core's share of the indexed axes.
  if (tiling.tile.empty() || tiling.tile_is_a_bound) {
    tiling = without_axes(tiling);
    const Dims places = update.leading(update.shape);
    tiling.tile = npu::fill_extents(
        places, ceil_div(element_count(places),
                         tiling.core_limit(launch.device.chip(), npu::Unit::kVector)));
    std::ranges::copy(npu::fill_extents(update.trailing(update.shape), 2048),
                      std::back_inserter(tiling.tile));
    tiling.tile_is_a_bound = true;
  }
  for_each_tile(launch.device, {update.shape}, tiling, [&](npu::Lanes& lanes, const Box& box) {
    Update::Moves moves =
        update.moves([&](size_t input) { return lanes.core().scalar_read(launch.inputs[input]); });
    lanes.core().order(npu::Pipe::kScalar, npu::Pipe::kCopyIn);
    if (lanes.core().rehearsing()) moves = {{0, 0}, {0, 0}};  // what the busiest slab needs
    const Box within{update.trailing(box.starts), update.trailing(box.shape)};
    const size_t column_axes = std::min<size_t>(within.shape.size(), 1);
    const BoxGrid places({update.leading(box.starts), update.leading(box.shape)},
                         Dims(update.indices.size(), 1));
    for (int64_t i = 0; i < places.size(); ++i) {
      const Dims place = places[i].starts;
      const auto arrivals = update.moves_into(moves, place);
      if (arrivals.empty()) continue;
      const auto slab = [&](const Global& whole, const Dims& index) {
        return at_index(whole, index).window(within);
      };
      if (!update.adds) {
        lanes.move(slab(output, place), slab(source, {arrivals.front().second}));
        continue;
      }
      Value sum = lanes.load(slab(x, place), column_axes);
      for (const auto& [target, from] : arrivals) {
        const Value term = lanes.load(slab(source, {from}), column_axes);
        sum = sum + (update.alpha == 1 ? term : term * update.alpha);
      }
      lanes.store(slab(output, place), sum);
    }
  });
}

// Without accumulate, the first index does not repeat, if its axis is long enough.
Pattern usual_data(const Signature& signature, size_t input) {
  const Update update(signature);
  if (input == 0 || input == update.source) return Pattern::ordinary(signature.data_type());
  const int64_t extent = update.shape[input - update.indices[0]];
  const bool distinct =
      !update.adds && extent >= std::max<int64_t>(signature.input(input).size(), 1);
  return distinct ? Pattern{Pattern::Kind::kDistinct, {0, extent}} : indices_below(extent);
}

// A place that is out of range is wrapped. One that may not repeat moves to the next that is free.
void make_index_valid(const Call& call, const Tensor& input) {
  const Update update(call.signature);
  size_t axis = 0;
  while (axis + 1 < update.indices.size() &&
         call.inputs[update.indices[axis]].storage() != input.storage()) {
    ++axis;
  }
  const int64_t extent = update.shape[axis];
  bring_into_range(input, -extent, extent);
  if (update.adds || axis + 1 < update.indices.size() ||
      input.size() > element_count(update.leading(update.shape))) {
    return;
  }
  const Dims places = update.leading(update.shape);
  const Update::Moves moves = update.moves_of(call);
  int64_t free = 0;
  for (size_t i = 1; i < moves.size(); ++i) {
    if (moves[i].first != moves[i - 1].first) continue;
    while (!update.moves_into(moves, unravel(free, places)).empty()) ++free;
    const Dims place = unravel(free++, places);
    for (size_t j = 0; j < place.size(); ++j) {
      call.inputs[update.indices[j]].write(moves[i].second, std::span(&place[j], 1));
    }
  }
}

void add_probes(Probes& probes) {
  const bool puts = probes.op.has_attribute("accumulate");
  const auto add = [&](const char* label, const Dims& x, int64_t count,
                       std::optional<Pattern> index = {}, int64_t axis = 0) -> Probe& {
    Dims source = x;
    source[axis] = count;
    if (puts) return probes.add({label, {{x}, {source}, {Dims{count}, std::move(index)}}});
    return probes.add({label,
                       {{x}, {Dims{count}, std::move(index)}, {source}},
                       {{"axis", std::to_string(axis)}}});
  };
  const auto repeating = [&](Probe& probe) -> Probe& {
    if (puts) probe.attributes["accumulate"] = "true";
    return probe;
  };
  add("round", kRoundShape, 32).vary_placement = true;
  add("ragged", kRaggedShape, 19).vary_placement = true;
  for (const Dims& x :
       std::vector<Dims>{{173}, {9, 1}, {9, 7}, {9, 1025}, {7, 7168}, {9, 5, 7}, {9, 0}}) {
    add("", x, 7);
  }
  for (const int64_t length : probes.lengths()) add("", {5, length}, 3);
  add("none", kRaggedShape, 0);
  add("negative", kRaggedShape, 3, Pattern::cycle({-1, -41, 7}));
  add("far", {kManyRows, 3}, 19, Pattern::arange(kManyRows - 19, 1));
  repeating(add("repeats", kRaggedShape, 257));
  repeating(add("one_target", {5, 19}, 1031, Pattern::constant(3)));
  // A sum of one sign stalls in 16 bits.
  repeating(add("one_sign", {3, 19}, 4099)).inputs[puts ? 1 : 2].data = Pattern::uniform(1, 3);
  for (const auto& [label, value] : special_floats(probes.dtype)) {
    add(label.c_str(), kRaggedShape, 19).inputs[puts ? 1 : 2].data =
        Pattern::normal(0, 1).with(at_the_ends(value));
  }
  if (puts) {
    probes.add({"two_indices", {{Dims{41, 23, 7}}, {Dims{19, 7}}, {Dims{19}}, {Dims{19}}}})
        .vary_placement = true;
    repeating(probes.add({"two_indices", {{Dims{5, 7}}, {Dims{173}}, {Dims{173}}, {Dims{173}}}}));
    probes.add_factor(std::vector<AttributeTexts>{{{"accumulate", "true"}}});
    add_type_factor(probes, {2, 3}, DType::kInt32);
    return;
  }
  add("", kRaggedShape, 200, {}, 1).vary_placement = true;
  for (const int64_t axis : {1, 2}) add("", {3, 5, 7}, 9, {}, axis);
  add("scaled", kRaggedShape, 19).attributes["alpha"] = "-3";
  add_type_factor(probes, {1}, DType::kInt32);
}

bool add_update(const char* name, std::vector<Parameter> inputs,
                std::vector<AttributeSpec> attributes) {
  using enum DType;
  return register_built_in({
      .name = name,
      .family = "transform",
      .inputs = std::move(inputs),
      .attributes = std::move(attributes),
      .dtypes = float_types() + DTypes{kInt8, kUInt8, kInt16, kInt32},
      .infer = infer,
      .reference = reference,
      .rule =
          [](const Signature& signature) {
            return Update(signature).adds && is_float(signature.data_type()) ? Rule::rounded_once()
                                                                             : Rule::moved();
          },
      .kernel = kernel,
      .check_values = require_valid_indices,
      .usual_data = usual_data,
      .probes = add_probes,
  });
}

const bool kIndexAdd =
    add_update("index_add", {{"x"}, index_parameter("index", make_index_valid), {"source"}},
               {{"axis", AttributeKind::kInt, "0"}, {"alpha", AttributeKind::kFloat, "1"}});

const bool kIndexPut = add_update("index_put",
                                  {{"x"},
                                   {"values"},
                                   {.name = "indices",
                                    .dtypes = {DType::kInt64, DType::kInt32},
                                    .variadic = true,
                                    .role = Role::kIndex,
                                    .derive = make_index_valid}},
                                  {{"accumulate", AttributeKind::kBool, "false"}});

}  // namespace
}  // namespace optest::transform::updates
