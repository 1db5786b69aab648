#include <algorithm>
#include <utility>

#include "optest/check/edits.h"
#include "optest/suite/inputs.h"

// The edits that change a case's shapes: by its named sizes if it has them, or else by extent.

namespace optest {
namespace {

constexpr double kMostElements = 1 << 20;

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

// The input keeps its values from `first` on along each axis that changes, round and round.
void reshape_input(Case& test, size_t index, const TensorSpec& spec, int64_t first) {
  CaseInput& input = test.inputs[index];
  Tensor tensor = input.stored.tensor;
  // Indices must suit the new shapes, so they are drawn again unless the operator can mend them.
  const bool redrawn = !tensor.present() || (tensor.size() == 0 && spec.size() > 0) ||
                       tensor.rank() != spec.rank() ||
                       (test.op->is_constrained(index) && !test.op->parameter(index).derive);
  if (redrawn) {
    input = {.spec = spec, .placement = input.placement, .salt = static_cast<uint64_t>(first)};
    return;
  }
  for (size_t axis = 0; axis < spec.rank(); ++axis) {
    if (spec.shape[axis] != tensor.shape()[axis]) {
      tensor = cycled(tensor, axis, spec.shape[axis], first);
    }
  }
  store(input, tensor);
}

}  // namespace

bool has_named_sizes(const Case& test) {
  if (test.sizes.empty() || !test.op->size_model) return false;
  const SizedCall call = test.op->size_model->call_at(test.sizes, test.attributes);
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    const std::optional<TensorSpec>& spec = test.inputs[i].spec;
    if (spec && (i >= call.inputs.size() || spec->shape != call.inputs[i])) return false;
  }
  return true;
}

Edited with_sizes(const Case& test, const Sizes& changed, int64_t first) {
  const std::optional<SizeModel>& model = test.op->size_model;
  if (!model || !has_named_sizes(test)) return {};
  Case edited = test;
  for (const NamedSize& size : model->sizes) {
    const auto entry = changed.find(size.name);
    if (entry == changed.end()) continue;
    if (entry->second < size.least) return {};
    edited.sizes[size.name] = entry->second;
  }
  const SizedCall call = model->call_at(edited.sizes, test.attributes);
  for (const auto& [name, value] : call.attributes) edited.attributes[name] = value;
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    const std::optional<TensorSpec>& spec = test.inputs[i].spec;
    if (!spec) continue;
    const int64_t elements = element_count(call.inputs[i]);
    if (elements > spec->size() && static_cast<double>(elements) > kMostElements) return {};
    reshape_input(edited, i, {spec->dtype, call.inputs[i]}, first);
  }
  edited.tiling.tile.clear();
  return with_derived_inputs_mended(std::move(edited));
}

Dims extents_of(const Case& test) {
  std::vector<Dims> shapes = shapes_of(test);
  if (const std::optional<SizeModel>& model = test.op->size_model; model && has_named_sizes(test)) {
    shapes = {{}};
    for (const NamedSize& size : model->sizes) shapes[0].push_back(test.sizes.at(size.name));
  }
  Dims extents;
  for (const Dims& shape : shapes) {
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
  if (has_named_sizes(test)) {
    Sizes changed;
    for (const auto& [name, value] : test.sizes) {
      if (value == extent) changed[name] = length;
    }
    return only_axis ? Edited() : with_sizes(test, changed, first);
  }
  for (const Dims& shape : shapes_of(test)) {
    double elements = 1;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const bool chosen = !only_axis || axis == shape.size() + *only_axis;
      elements *= static_cast<double>(chosen && shape[axis] == extent ? length : shape[axis]);
    }
    if (length > extent && elements > kMostElements) return {};
  }
  Case edited = test;
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    std::optional<TensorSpec> spec = test.inputs[i].spec;
    if (!spec) continue;
    for (size_t axis = 0; axis < spec->rank(); ++axis) {
      const bool chosen = !only_axis || axis == spec->rank() + *only_axis;
      if (chosen && spec->shape[axis] == extent) spec->shape[axis] = length;
    }
    reshape_input(edited, i, *spec, first);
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
  return with_derived_inputs_mended(std::move(edited));
}

}  // namespace optest
