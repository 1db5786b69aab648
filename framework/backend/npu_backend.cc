#include "optest/backend/npu_backend.h"

#include <algorithm>

#include "optest/op/operator.h"
#include "optest/tensor/fractal.h"

namespace optest {

void NpuBackend::launch(npu::Device& device, const Request& request) const {
  const Call& call = request.call;
  const Operator& op = *call.signature.op;
  Launch launch{.device = device,
                .signature = call.signature,
                .tiling = request.tiling,
                .fractal_inputs = request.fractal_inputs,
                .fractal_output = request.fractal_output};
  launch.fractal_inputs.resize(call.inputs.size());
  if (!op.takes_fractals &&
      (launch.fractal_output || std::ranges::count(launch.fractal_inputs, true) > 0)) {
    throw Unsupported("the kernel of {} does not take the NZ layout", op.name);
  }
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const Tensor& input = call.inputs[i];
    const bool fractal = input.present() && launch.fractal_inputs[i];
    launch.fractal_inputs[i] = fractal;
    launch.inputs.push_back(device.input(op.input_name(i), fractal ? to_fractals(input) : input));
  }
  const Tensor stored = launch.fractal_output ? to_fractals(request.output) : request.output;
  launch.output =
      op.outputs.empty() ? device.output(stored) : device.output(op.output_name(0), stored);
  launch.outputs = {launch.output};
  for (size_t i = 1; i < call.signature.output_count(); ++i) {
    launch.outputs.push_back(device.output(op.output_name(i), request.output_at(i)));
  }

  op.kernel(launch);

  for (const size_t i : call.signature.present_outputs()) {
    // What a kernel leaves alone in a written argument keeps its value.
    if (op.input_written_by(i)) continue;
    for (const Box& box : launch.fractal_output&& i == 0
                              ? fractal_contents(call.output())
                              : std::vector{valid_box(call.signature.for_output(i))}) {
      device.require_written(launch.outputs[i].window(box));
    }
  }
  if (launch.fractal_output) from_fractals(stored, request.output);
}

KernelRun NpuBackend::run(const Request& request) {
  npu::Device device(chip_.chip, tracing_);
  KernelRun outcome{.checks = {"npu_model"}};
  try {
    launch(device, request);
    outcome.modelled = {&chip_.chip, device.modelled_cycles(), device.cores_used(), device.trace()};
  } catch (const npu::TilingError& error) {
    throw Refusal(Cause::kTile, "{}", error.what());
  } catch (const npu::Fault& fault) {
    outcome.status = KernelRun::Status::kFailed;
    outcome.message = fault.what();
    outcome.error_type = npu::kFaultNames[fault.kind()];
  } catch (const std::logic_error& bug) {
    outcome.status = KernelRun::Status::kFailed;
    outcome.message = fmt::format("the kernel threw: {}", bug.what());
  }
  return outcome;
}

}  // namespace optest
