#pragma once

#include "optest/ops/reduce/reduce.h"

// Internal: applies a description's reference or baseline to each line of a call.

namespace optest::reduce {

// In ascending order. Throws Refusal.
Dims reduced_axes(const Signature& signature);

// The arguments must outlive the reference.
Reference reference_of(const Reduction& reduction, const Call& call, const Contract& contract);
Reference reference_of(const LineMap& map, const Call& call, const Contract& contract);

// What add_line_map registers.
Operator operator_of(const LineMap& map);

void run_baseline(const Baseline& baseline, const Call& call, const Tensor& output,
                  bool one_result_per_line);

}  // namespace optest::reduce
