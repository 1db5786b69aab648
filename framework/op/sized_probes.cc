#include <algorithm>
#include <stdexcept>

#include "optest/op/operator.h"
#include "optest/op/probe.h"

// Probes for an operator that has a size model.

namespace optest {
namespace {

const SizeModel& model_of(const Operator& op) {
  if (!op.size_model) throw std::logic_error(op.name + " has no size model");
  return *op.size_model;
}

int64_t largest_input(const SizeModel& model, const Sizes& sizes) {
  int64_t most = 0;
  for (const Dims& shape : model.call_at(model.with(sizes), {}).inputs) {
    most = std::max(most, element_count(shape));
  }
  return most;
}

// The other sizes make way for a long one, so that the call stays cheap.
Sizes within_budget(const SizeModel& model, const NamedSize& varied, int64_t value) {
  constexpr int64_t kMostElements = 1 << 18;
  Sizes sizes = model.with({{varied.name, value}});
  for (const NamedSize& other : model.sizes) {
    if (other.name == varied.name || largest_input(model, sizes) <= kMostElements) continue;
    sizes[other.name] = std::clamp<int64_t>(3, other.least, other.usual);
  }
  return sizes;
}

}  // namespace

Probe& Probes::add_sized(std::string label, const Sizes& sizes) {
  Probe probe{.label = std::move(label), .sizes = model_of(op).with(sizes)};
  for (const Dims& shape : model_of(op).call_at(probe.sizes, {}).inputs) {
    probe.inputs.push_back({shape});
  }
  return add(std::move(probe));
}

void probe_each_size(Probes& probes) {
  const SizeModel& model = model_of(probes.op);
  probes.add_sized("ragged").vary_placement = true;
  for (const NamedSize& size : model.sizes) {
    const auto allowed = [&](int64_t value) { return value >= size.least && value <= size.most; };
    Dims values = {0, 1, 2, 7, 64, 256, 257, 1025, kManyDivisors, kLongLength};
    std::ranges::copy(probes.lengths(), std::back_inserter(values));
    for (const int64_t value : values) {
      if (allowed(value)) probes.add_sized(size.name, within_budget(model, size, value));
    }
    Factor factor;
    for (const int64_t value : {int64_t{1}, size.usual + 1}) {
      if (!allowed(value)) continue;
      // A size that the probe chose stays, as its data may be planned for it.
      factor.emplace_back([size, value](Probe& probe) {
        const auto entry = probe.sizes.find(size.name);
        if (entry != probe.sizes.end() && entry->second == size.usual) entry->second = value;
      });
    }
    if (!factor.empty()) probes.add_factor(std::move(factor));
  }
}

}  // namespace optest
