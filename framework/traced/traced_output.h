#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "optest/accuracy/contract.h"
#include "optest/accuracy/limit.h"
#include "optest/judge/judge.h"
#include "optest/op/reference.h"

// Internal: judges a kernel against what tracing its PyTorch reference gave. The tracing is in
// tools/python/optest/_tracing, and docs/traced-limits.md explains it.

namespace optest {

// One output of a traced reference. The arrays are float64 or int64, and all but "exact" are
// optional. Those above the gap have the output's shape.
//
//   exact        the reference's result in exact arithmetic
//   deviation    the standard deviation of the noise that rounding may put on it
//   low, high    the range of an integer or a float8 code that noise can tip
//   loose_bits   the bits that noise can tip, where several codes are packed in one integer
//   unjudged     nonzero where any result will do, as after an overflow
//   first, last  an index may be any of candidates[first..last], whose values are tied
//   row          indices with the same number here must differ; negative for none
//
//   candidates   the positions in each ranked row, in the order of their values
//   coherence    one number from 0 to 1: how much of their noise the elements share
struct TracedOutput {
  DType dtype = DType::kFloat32;  // of the kernel's output
  std::map<std::string, Tensor> arrays;

  TensorSpec spec() const;
  // An absent tensor if there is no such array. Throws Error if its shape is not the output's.
  Tensor per_element(const std::string& name) const;
};

// An element may be off by ULP/2 and this many deviations. They are estimated from 16 samples,
// which noise of the same size exceeds twice in 10^9.
inline constexpr double kTracedDeviations = 12;

Reference traced_reference(const TracedOutput& traced);
Rule traced_rule(const TracedOutput& traced);
// `op` is the name that the contract's `limit` clauses know the kernel by.
Limit traced_limit(const TracedOutput& traced, const Contract& contract, std::string_view op = "");

// Completes the judge's verdict with the checks that look at more than one element:
// "rms_deviations" and "repeated_indices".
void add_traced_checks(const TracedOutput& traced, const Tensor& output, const Limit& limit,
                       Verdict& verdict);

// What the tracer needs of a contract, as the keyword arguments of its Contract class.
std::string traced_contract_json(const Contract& whole, DType data_type, std::string_view op = "");

}  // namespace optest
