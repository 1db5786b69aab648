#include "optest/runner/staged_call.h"

#include "optest/suite/guarded.h"

namespace optest {

StagedCall::StagedCall(const Case& test, const Call& call, Backend& backend, Output output,
                       std::byte poison)
    : call_(call.for_output(0)),
      request_{.call = call_,
               .poison = poison,
               .case_name = test.name,
               .tiling = test.tiling,
               .fractal_output = test.output.arrangement == Arrangement::kFractal,
               .in_place = test.in_place && output == Output::kAsTheCaseSays} {
  for (const CaseInput& input : test.inputs) {
    request_.fractal_inputs.push_back(input.placement.arrangement == Arrangement::kFractal);
  }
  call_.results.clear();
  const Signature& signature = call_.signature;
  request_.more_outputs.resize(signature.output_count() - 1);
  for (const size_t i : signature.present_outputs()) {
    const Placement placement = output == Output::kDense ? Placement() : test.output_placement(i);
    Tensor& tensor = i == 0 ? request_.output : request_.more_outputs[i - 1];
    tensor =
        allocate_guarded(signature.output_at(i), placement, poison, true, allocator_of(backend));
    const std::optional<size_t> overwritten =
        request_.in_place && i == 0 ? std::optional<size_t>(0) : signature.op->input_written_by(i);
    if (!overwritten) continue;
    tensor.assign(call.inputs[*overwritten]);
    call_.inputs[*overwritten] = tensor;
  }
}

std::vector<Tensor> StagedCall::outputs() const {
  std::vector<Tensor> all = {request_.output};
  all.insert(all.end(), request_.more_outputs.begin(), request_.more_outputs.end());
  return all;
}

Allocator allocator_of(Backend& backend) {
  return [&backend](int64_t bytes) { return backend.allocate(bytes); };
}

}  // namespace optest
