#include "optest/ops/common/probing.h"

#include "optest/base/text.h"

namespace optest {

Probe& add_with_data(Probes& probes, const std::string& label, const Sizes& sizes,
                     const std::vector<std::optional<Pattern>>& data) {
  Probe& probe = probes.add_sized(label, sizes);
  for (size_t i = 0; i < data.size(); ++i) probe.inputs.at(i).data = data[i];
  return probe;
}

void probe_special_values(Probes& probes, size_t input, const Sizes& sizes) {
  for (const auto& [label, value] : special_floats(probes.dtype)) {
    probes.add_sized(label, sizes).inputs.at(input).data =
        Pattern::normal(0, 1).with({{value, {0, 0}}, {value, {-1, -1}}});
  }
}

void add_type_factor(Probes& probes, const std::vector<size_t>& inputs, DType dtype) {
  probes.add_factor(Factor{[inputs, dtype](Probe& probe) {
    for (const size_t input : inputs) {
      if (input < probe.inputs.size()) probe.inputs[input].dtype = dtype;
    }
  }});
}

}  // namespace optest
