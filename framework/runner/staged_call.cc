#include "optest/runner/staged_call.h"

#include "optest/suite/guarded.h"

namespace optest {

StagedCall::StagedCall(const Case& test, const Call& call, Backend& backend, Output output,
                       std::byte poison)
    : call_(call),
      request_{.call = call_,
               .poison = poison,
               .case_name = test.name,
               .tiling = test.tiling,
               .fractal_output = test.output.arrangement == Arrangement::kFractal,
               .in_place = test.in_place && output == Output::kAsTheCaseSays} {
  for (const CaseInput& input : test.inputs) {
    request_.fractal_inputs.push_back(input.placement.arrangement == Arrangement::kFractal);
  }
  const Placement placement = output == Output::kDense ? Placement() : test.output_placement();
  request_.output = allocate_guarded(call.output(), placement, poison, true, allocator_of(backend));
  if (request_.in_place) {
    request_.output.assign(call.inputs[0]);
    call_.inputs[0] = request_.output;
  }
}

Allocator allocator_of(Backend& backend) {
  return [&backend](int64_t bytes) { return backend.allocate(bytes); };
}

}  // namespace optest
