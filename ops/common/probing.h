#pragma once

#include <string>
#include <utility>
#include <vector>

#include "optest/op/operator.h"

// Internal: probes that many operators with a size model have in common.

namespace optest {

// A call at these sizes, with the data of its first inputs.
Probe& add_with_data(Probes& probes, const std::string& label, const Sizes& sizes,
                     const std::vector<std::optional<Pattern>>& data);

// One call for each special value, with it at the ends of that input.
void probe_special_values(Probes& probes, size_t input, const Sizes& sizes = {});

// The factor that gives those inputs another type.
void add_type_factor(Probes& probes, const std::vector<size_t>& inputs, DType dtype);

}  // namespace optest
