#include "optest/check/edits.h"

#include <algorithm>
#include <utility>

#include "optest/suite/inputs.h"

namespace optest {
namespace {

// `change` says whether it changed anything.
Edited each_placement(Case test, const std::function<bool(Placement&)>& change) {
  bool changed = change(test.output);
  for (CaseOutput& output : test.more_outputs) changed |= change(output.placement);
  for (CaseInput& input : test.inputs) changed |= change(input.placement);
  return changed ? Edited(std::move(test)) : std::nullopt;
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
  return changed ? Edited(with_derived_inputs_mended(edited)) : std::nullopt;
}

Case with_derived_inputs_mended(Case test) {
  if (std::ranges::none_of(test.op->inputs,
                           [](const Parameter& p) { return p.derive != nullptr; })) {
    return test;
  }
  try {
    const Signature signature = checked_signature(test);
    const Call call{signature, make_inputs(test, signature, 0)};
    for (size_t i = 0; i < test.inputs.size(); ++i) {
      if (!call.inputs[i].present()) continue;
      if (const auto& derive = test.op->parameter(i).derive) derive(call, call.inputs[i]);
      store(test.inputs[i], call.inputs[i]);
    }
    return test;
  } catch (const Refusal&) {
    return test;  // Running it will show that it is illegal.
  }
}

void store(CaseInput& input, const Tensor& tensor) {
  input.spec = tensor.spec();
  input.stored = {.tensor = tensor};
}

}  // namespace optest
