#pragma once

#include "optest/op/operator.h"

// Internal: the skeleton of topk and sort, which give values in order, and their indices.

namespace optest::reduce {

// Registers `op` with all but its name, inputs, attributes and probes filled in. It needs the
// attribute `axis`, and one of `largest` and `descending`.
bool add_ranking(Operator op, TensorSpec (*infer_values)(const Signature&));

}  // namespace optest::reduce
