#include "optest/check/edits.h"

#include <algorithm>
#include <utility>

#include "optest/suite/inputs.h"

namespace optest {
namespace {

// `change` says whether it changed anything.
Edited each_placement(Case test, const std::function<bool(Placement&)>& change) {
  bool changed = change(test.output);
  for (CaseInput& input : test.inputs) changed |= change(input.placement);
  return changed ? Edited(std::move(test)) : std::nullopt;
}

std::vector<Dims> shapes_of(const Case& test) {
  std::vector<Dims> shapes;
  for (const CaseInput& input : test.inputs) {
    if (input.spec) shapes.push_back(input.spec->shape);
  }
  if (const auto shape = test.attributes.find("shape"); shape != test.attributes.end()) {
    shapes.push_back(parse_dims(shape->second));
  }
  return shapes;
}

Tensor cycled(const Tensor& source, size_t axis, int64_t length, int64_t first) {
  Box from = Box::whole(source.shape());
  Box to = from;
  to.shape[axis] = length;
  const Tensor target = Tensor::empty(source.dtype(), to.shape);
  const int64_t extent = source.shape()[axis];
  if (extent == 1) {
    target.assign(source.broadcast_to(to.shape));
    return target;
  }
  for (int64_t done = 0; done < length; done += to.shape[axis]) {
    from.starts[axis] = (first + done) % extent;
    to.starts[axis] = done;
    from.shape[axis] = to.shape[axis] = std::min(extent - from.starts[axis], length - done);
    target.window(to).assign(source.window(from));
  }
  return target;
}

void store(CaseInput& input, const Tensor& tensor) {
  input.spec = tensor.spec();
  input.stored = {.tensor = tensor};
}

}  // namespace

Case with_stored_data(Case test, uint64_t seed) {
  const std::vector<Tensor> inputs = make_inputs(test, checked_signature(test), seed);
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    if (inputs[i].present()) store(test.inputs[i], inputs[i]);
  }
  return test;
}

Edited with_usual_data(const Case& test) {
  if (std::ranges::none_of(test.inputs,
                           [](const CaseInput& input) { return input.pattern.has_value(); })) {
    return {};
  }
  Case edited = test;
  for (CaseInput& input : edited.inputs) input = {input.spec, input.placement};
  return edited;
}

Edited out_of_place(const Case& test) {
  if (!test.in_place) return {};
  Case edited = test;
  edited.in_place = false;
  return edited;
}

Edited made_dense(const Case& test) {
  return each_placement(test, [](Placement& placement) {
    return std::exchange(placement.arrangement, Arrangement::kDense) != Arrangement::kDense;
  });
}

Edited aligned(const Case& test) {
  return each_placement(
      test, [](Placement& placement) { return std::exchange(placement.offset, 0) != 0; });
}

Edited plainly_placed(const Case& test, size_t input) {
  if (test.inputs[input].placement.text() == Placement().text()) return {};
  Case edited = test;
  edited.inputs[input].placement = {};
  return edited;
}

Edited without_input(const Case& test, size_t input) {
  if (input >= test.inputs.size() || !test.inputs[input].spec ||
      !test.op->parameter(input).optional) {
    return {};
  }
  Case edited = test;
  edited.inputs[input] = {};
  while (!edited.inputs.back().spec) edited.inputs.pop_back();
  return edited;
}

Edited with_plain_attribute(const Case& test, const std::string& name, const Case& plain) {
  Case edited = test;
  edited.attributes.erase(name);
  if (const auto usual = plain.attributes.find(name); usual != plain.attributes.end()) {
    edited.attributes.insert(*usual);
  }
  return edited.attributes == test.attributes ? std::nullopt : Edited(edited);
}

Edited without_broadcast(const Case& test) {
  const TensorSpec output = checked_signature(test).output;
  if (test.inputs.size() < 2 || test.op->traits.moves_data) return {};
  // All axes broadcast for an elementwise operator, and all but the last two for a product.
  for (const size_t own_axes : {0, 2}) {
    Case edited = test;
    bool changed = false;
    for (CaseInput& input : edited.inputs) {
      const Tensor tensor = input.stored.tensor;
      if (!tensor.present() || tensor.rank() < own_axes || output.rank() < own_axes) continue;
      Dims shape = output.shape;
      std::copy_n(tensor.shape().rbegin(), own_axes, shape.rbegin());
      if (shape == tensor.shape() || broadcast_shapes(tensor.shape(), shape) != shape) continue;
      store(input, tensor.broadcast_to(shape));
      changed = true;
    }
    try {
      if (changed && checked_signature(edited).output == output) return edited;
    } catch (const Refusal&) {
      continue;
    }
  }
  return {};
}

Edited without_values(const Case& test, const ValueClass& kind) {
  Case edited = test;
  bool changed = false;
  for (CaseInput& input : edited.inputs) {
    const Tensor tensor = input.stored.tensor;
    if (!tensor.present() || !is_float(tensor.dtype())) continue;
    std::vector<double> values = tensor.to_doubles();
    for (size_t i = 0; i < values.size(); ++i) {
      if (!kind.holds(tensor.dtype(), values[i])) continue;
      values[i] = 0.75 + static_cast<double>(i % 17) / 32;
      changed = true;
    }
    store(input, Tensor::from(tensor.dtype(), tensor.shape(), values));
  }
  return changed ? Edited(edited) : std::nullopt;
}

Dims extents_of(const Case& test) {
  Dims extents;
  for (const Dims& shape : shapes_of(test)) {
    for (size_t axis = shape.size(); axis-- > 0;) {
      if (shape[axis] > 0 && std::ranges::count(extents, shape[axis]) == 0) {
        extents.push_back(shape[axis]);
      }
    }
  }
  return extents;
}

int64_t elements_of(const Case& test) {
  int64_t most = 0;
  for (const Dims& shape : shapes_of(test)) {
    if (std::ranges::count(shape, -1) == 0) most = std::max(most, element_count(shape));
  }
  return most;
}

Edited resized(const Case& test, int64_t extent, int64_t length, int64_t first,
               std::optional<int64_t> only_axis) {
  constexpr double kMostElements = 1 << 20;
  for (const Dims& shape : shapes_of(test)) {
    double elements = 1;
    for (const int64_t n : shape) elements *= static_cast<double>(n == extent ? length : n);
    if (length > extent && elements > kMostElements) return {};
  }
  Case edited = test;
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    CaseInput& input = edited.inputs[i];
    if (!input.spec) continue;
    TensorSpec spec = *input.spec;
    Tensor tensor = input.stored.tensor;
    // Indices must suit the new shapes, so they are drawn again.
    const bool redrawn =
        !tensor.present() || (test.op->check_values && !test.op->parameter(i).dtypes.empty());
    for (size_t axis = 0; axis < spec.rank(); ++axis) {
      if (spec.shape[axis] != extent || (only_axis && axis != spec.rank() + *only_axis)) continue;
      spec.shape[axis] = length;
      if (!redrawn) tensor = cycled(tensor, axis, length, first);
    }
    if (redrawn) {
      input = {.spec = spec, .placement = input.placement, .salt = static_cast<uint64_t>(first)};
    } else {
      store(input, tensor);
    }
  }
  for (auto& [name, value] : edited.attributes) {
    // A small number in another list is more likely an axis or a step than this extent.
    const bool holds_extents = name == "shape" || std::cmp_greater(extent, kMaxRank);
    if (test.op->attribute(name).kind != AttributeKind::kInts || !holds_extents || only_axis) {
      continue;
    }
    Dims entries = parse_dims(value);
    std::ranges::replace(entries, extent, length);
    if (!entries.empty()) value = name == "shape" ? shape_text(entries) : list_text(entries);
  }
  edited.tiling.tile.clear();
  return edited;
}

}  // namespace optest
