#include "optest/runner/admission.h"

#include <algorithm>
#include <utility>

#include "optest/base/integers.h"
#include "optest/base/memory.h"
#include "optest/judge/direction_checks.h"
#include "optest/suite/inputs.h"

namespace optest {
namespace {

bool admits(const Restriction& restriction, const TensorSpec& spec, const Placement& placement) {
  const bool rank =
      restriction.ranks.empty() || std::ranges::count(restriction.ranks, spec.rank()) > 0;
  const bool multiple = (spec.shape.empty() ? 1 : spec.shape.back()) % restriction.multiple_of == 0;
  return rank && multiple &&
         (!restriction.dense_only || placement.layout_of(spec.shape).is_dense());
}

bool admits(const Restriction& restriction, const Case& test, const Signature& signature) {
  if (restriction.unsupported) return false;
  if (test.inputs.empty()) return admits(restriction, signature.output, test.output);
  for (const size_t i : signature.present_outputs()) {
    const Layout layout = test.output_placement(i).layout_of(signature.output_at(i).shape);
    if (restriction.dense_only && !layout.is_dense()) return false;
  }
  for (size_t i = 0; i < test.inputs.size(); ++i) {
    if (!signature.has_input(i)) continue;
    // A bias or a weight has the rank that the operator gives it, whatever the kernel takes.
    Restriction applied = restriction;
    if (test.op->parameter(i).optional) applied.ranks.clear();
    if (!admits(applied, signature.input(i), test.inputs[i].placement)) return false;
  }
  return true;
}

void require_within_size(const Signature& signature, int64_t max_elements) {
  int64_t largest = 0;
  for (const size_t i : signature.present_outputs()) {
    largest = std::max(largest, signature.output_at(i).size());
  }
  for (const std::optional<TensorSpec>& input : signature.inputs) {
    if (input) largest = std::max(largest, input->size());
  }
  optest::require_within_size(largest, max_elements);
}

// Each may fit alone, and the system would then kill the run rather than refuse the last.
void require_room_for_tensors(const Case& test, const Signature& signature) {
  const auto bytes_of = [](const TensorSpec& spec, const Placement& placement) {
    return checked_mul(placement.layout_of(spec.shape).footprint().end, size_of(spec.dtype));
  };
  int64_t total = 0;
  for (const size_t i : signature.present_outputs()) {
    total = checked_add(total, bytes_of(signature.output_at(i), test.output_placement(i)));
  }
  for (const CaseInput& input : test.inputs) {
    if (input.spec) total = checked_add(total, bytes_of(*input.spec, input.placement));
  }
  require_memory("the case", total);
}

// diff4 is off if it is negative, and says nothing about few elements.
void require_failable(const Case& test, const Signature& signature, const RunOptions& options) {
  if ((options.method ? options.method : test.method) != Method::kStaticOnly) return;
  const auto is_idle = [&](const StaticThreshold& threshold) {
    return threshold.criterion == Criterion::kDiff4 &&
           (threshold.value < 0 || std::cmp_less(signature.output.size(), kLeastDistinctForDiff4));
  };
  if (!test.thresholds.empty() && std::ranges::all_of(test.thresholds, is_idle)) {
    throw Error(
        "no wrong value could fail: diff4 is the only threshold, and it judges nothing if it is "
        "negative or there are fewer than {} elements",
        kLeastDistinctForDiff4);
  }
}

const Restriction* first_broken(const Case& test, const Signature& signature,
                                const Contract& contract) {
  for (const Restriction& restriction : contract.restrictions) {
    if (restriction.scope.covers(test.op->name, signature.data_type()) &&
        !admits(restriction, test, signature)) {
      return &restriction;
    }
  }
  return nullptr;
}

}  // namespace

void require_within_size(int64_t elements, int64_t max_elements) {
  if (elements <= max_elements) return;
  throw Unsupported("holds a tensor of {} elements, above --max-elements {}", elements,
                    max_elements);
}

bool is_supported(const Case& test, const Signature& signature, const Contract& contract) {
  return first_broken(test, signature, contract) == nullptr;
}

void require_admitted(const Case& test, const Signature& signature, const RunOptions& options) {
  require_within_size(signature, options.max_elements);
  if (const Restriction* broken = first_broken(test, signature, options.contract)) {
    throw Unsupported("outside what the contract supports: {}", broken->reason);
  }
}

void prepare_call(const Case& test, const RunOptions& options, Call& call,
                  const Allocator& allocator) {
  call.signature = checked_signature(test);
  require_admitted(test, call.signature, options);
  require_failable(test, call.signature, options);
  require_room_for_tensors(test, call.signature);
  call.inputs = make_inputs(test, call.signature, options.seed, true, allocator);
  if (test.op->check_values) test.op->check_values(call);
}

}  // namespace optest
