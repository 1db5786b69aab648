// Runs kernels.cl on an OpenCL device, and times it by the device's events.

#define CL_HPP_ENABLE_EXCEPTIONS
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#define CL_HPP_TARGET_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <string>

#include "support.h"

namespace optest::plugins {
namespace {

constexpr const char* kSource =
#include "kernels.cl.inc"
    ;
constexpr int64_t kSide = 16;
constexpr int64_t kGroup = kSide * kSide;

// --device counts through the devices of all platforms.
cl::Device find_device(size_t number) {
  std::vector<cl::Platform> platforms;
  cl_uint count = 0;
  if (clGetPlatformIDs(0, nullptr, &count) == CL_SUCCESS && count > 0) {
    cl::Platform::get(&platforms);
  }
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
    if (number < devices.size()) return devices[number];
    number -= devices.size();
  }
  throw NotSupported("there is no such OpenCL device");
}

struct Runtime {
  explicit Runtime(const cl::Device& chosen)
      : context(chosen),
        queue(context, chosen, CL_QUEUE_PROFILING_ENABLE),
        program(context, kSource, true),
        device(chosen) {}

  cl::Context context;
  cl::CommandQueue queue;
  cl::Program program;
  cl::Device device;
};

struct Grid {
  cl::NDRange global;
  cl::NDRange local;
  std::vector<cl_long> sizes;  // the kernel's last arguments
};

int64_t groups(int64_t count, int64_t each) { return (count + each - 1) / each; }

Grid matmul_grid(const OptestCall& call) {
  const DLTensor& a = call.inputs[0];
  const DLTensor& b = call.inputs[1];
  support_only(a.ndim == 2 && b.ndim == 2 && call.inputs[2].data == nullptr &&
                   !flag(call, "transpose_a") && !flag(call, "transpose_b"),
               "only plain matrices, without a bias");
  if (a.shape[1] != b.shape[0]) throw std::invalid_argument("the factors disagree on K");
  return {cl::NDRange(groups(b.shape[1], kSide) * kSide, groups(a.shape[0], kSide) * kSide),
          cl::NDRange(kSide, kSide),
          {a.shape[0], a.shape[1], b.shape[1]}};
}

Grid grid_for(const OptestCall& call) {
  const std::string op = call.op;
  const int64_t outputs = optest_element_count(&call.output);
  if (op == "matmul") return matmul_grid(call);
  if (op == "add") {
    support_only(shape_of(call.inputs[0]) == shape_of(call.inputs[1]), "no broadcasting");
    return {cl::NDRange(groups(outputs, 4 * kGroup) * kGroup), cl::NDRange(kGroup), {outputs}};
  }
  support_only(op == "sum", "only add, sum and matmul");
  const int axis = single_axis(call);
  support_only(axis == call.inputs[0].ndim - 1, "only the last axis");
  return {cl::NDRange(outputs * kGroup), cl::NDRange(kGroup), {call.inputs[0].shape[axis]}};
}

void run(OptestCall& call) {
  const Grid grid = grid_for(call);
  static const Runtime runtime(find_device(call.device));
  // The output is uploaded too, so that what the kernel leaves unwritten still holds the poison.
  std::vector<cl::Buffer> buffers;
  for (int i = -1; i < call.input_count; ++i) {
    const DLTensor& tensor = i < 0 ? call.output : call.inputs[i];
    if (tensor.data == nullptr) continue;
    const size_t bytes = optest_element_count(&tensor) * sizeof(float);
    support_only(optest_is_dense(&tensor, kDLFloat, 32) != 0 && bytes > 0,
                 "only dense float32, and not empty");
    support_only(bytes <= runtime.device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(),
                 "a tensor is larger than the device's largest buffer");
    buffers.emplace_back(runtime.context, CL_MEM_COPY_HOST_PTR, bytes, tensor.data);
  }
  cl::Kernel kernel(runtime.program, call.op);
  // OpenCL promises no more than one item in a group.
  support_only(kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(runtime.device) >= kGroup,
               "the device can't run groups of 256");
  cl_uint argument = 0;
  for (const cl::Buffer& buffer : buffers) kernel.setArg(argument++, buffer);
  for (const cl_long size : grid.sizes) kernel.setArg(argument++, size);

  cl::Event event;
  runtime.queue.enqueueNDRangeKernel(kernel, cl::NullRange, grid.global, grid.local, nullptr,
                                     &event);
  runtime.queue.enqueueReadBuffer(buffers[0], CL_TRUE, 0, buffers[0].getInfo<CL_MEM_SIZE>(),
                                  call.output.data);
  const cl_ulong nanoseconds = event.getProfilingInfo<CL_PROFILING_COMMAND_END>() -
                               event.getProfilingInfo<CL_PROFILING_COMMAND_START>();
  call.device_seconds = static_cast<double>(nanoseconds) * 1e-9;
}

// The bindings' exceptions give only the function's name.
void run_naming_the_code(OptestCall& call) {
  try {
    run(call);
  } catch (const cl::Error& error) {
    throw std::runtime_error(std::string(error.what()) + " returned " +
                             std::to_string(error.err()));
  }
}

}  // namespace
}  // namespace optest::plugins

const OptestPlugin optest_plugin = {
    OPTEST_PLUGIN_VERSION, optest::plugins::reporting_errors<optest::plugins::run_naming_the_code>};
