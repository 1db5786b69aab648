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
std::vector<cl::Device> all_devices() {
  std::vector<cl::Platform> platforms;
  cl_uint count = 0;
  if (clGetPlatformIDs(0, nullptr, &count) == CL_SUCCESS && count > 0) {
    cl::Platform::get(&platforms);
  }
  std::vector<cl::Device> all;
  for (const cl::Platform& platform : platforms) {
    std::vector<cl::Device> devices;
    platform.getDevices(CL_DEVICE_TYPE_ALL, &devices);
    all.insert(all.end(), devices.begin(), devices.end());
  }
  return all;
}

int32_t device_count() { return static_cast<int32_t>(all_devices().size()); }

void describe_device(int32_t number, OptestDevice* description) {
  const cl::Device device = all_devices().at(number);
  std::snprintf(description->name, sizeof description->name, "%s",
                device.getInfo<CL_DEVICE_NAME>().c_str());
  std::snprintf(description->libraries, sizeof description->libraries, "%s; driver %s",
                device.getInfo<CL_DEVICE_VERSION>().c_str(),
                device.getInfo<CL_DRIVER_VERSION>().c_str());
}

struct Runtime {
  explicit Runtime(const cl::Device& chosen)
      : context(chosen),
        queue(context, chosen, CL_QUEUE_PROFILING_ENABLE),
        program(context, kSource),
        device(chosen) {
    // The header would ask for version 2.0, which an OpenCL 3 device need not have.
    program.build("-cl-std=CL1.2");
  }

  cl::Context context;
  cl::CommandQueue queue;
  cl::Program program;
  cl::Device device;
};

// A buffer is a cl_mem. These are called from C, and so use the interface that throws nothing.
OptestDeviceMemory memory_of(Runtime& runtime) {
  return {.context = &runtime,
          .allocate = [](void* self, size_t bytes) -> void* {
            return clCreateBuffer(static_cast<Runtime*>(self)->context(), CL_MEM_READ_WRITE, bytes,
                                  nullptr, nullptr);
          },
          .release = [](void*, void* buffer) { clReleaseMemObject(static_cast<cl_mem>(buffer)); },
          .upload =
              [](void* self, void* buffer, const void* host, size_t bytes) {
                return clEnqueueWriteBuffer(static_cast<Runtime*>(self)->queue(),
                                            static_cast<cl_mem>(buffer), CL_TRUE, 0, bytes, host, 0,
                                            nullptr, nullptr);
              },
          .download =
              [](void* self, void* host, void* buffer, size_t bytes) {
                return clEnqueueReadBuffer(static_cast<Runtime*>(self)->queue(),
                                           static_cast<cl_mem>(buffer), CL_TRUE, 0, bytes, host, 0,
                                           nullptr, nullptr);
              }};
}

void clear_caches(const Runtime& runtime) {
  static const cl::Buffer filler(runtime.context, CL_MEM_READ_WRITE, kCacheFillerBytes);
  cl::Kernel kernel(runtime.program, "touch");
  kernel.setArg(0, filler);
  runtime.queue.enqueueNDRangeKernel(kernel, cl::NullRange,
                                     cl::NDRange(kCacheFillerBytes / sizeof(cl_uint)));
}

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
  static Runtime runtime(all_devices().at(call.device));
  std::vector<DLTensor> tensors = {call.output};
  for (int i = 0; i < call.input_count; ++i) {
    if (call.inputs[i].data != nullptr) tensors.push_back(call.inputs[i]);
  }
  for (const DLTensor& tensor : tensors) {
    support_only(optest_is_dense(&tensor, kDLFloat, 32) != 0 && optest_element_count(&tensor) > 0,
                 "only dense float32, and not empty");
  }
  for (int i = 0; i < call.storage_count; ++i) {
    support_only(call.storages[i].bytes <= runtime.device.getInfo<CL_DEVICE_MAX_MEM_ALLOC_SIZE>(),
                 "a tensor is larger than the device's largest buffer");
  }
  cl::Kernel kernel(runtime.program, call.op);
  // OpenCL promises no more than one item in a group.
  support_only(kernel.getWorkGroupInfo<CL_KERNEL_WORK_GROUP_SIZE>(runtime.device) >= kGroup,
               "the device can't run groups of 256");
  Mirror mirror(call, memory_of(runtime));
  cl_uint argument = 0;
  for (const DLTensor& tensor : tensors) {
    const OptestDevicePlace place = mirror.place_of(tensor);
    kernel.setArg(argument++, cl::Buffer(static_cast<cl_mem>(place.buffer), true));
    kernel.setArg(argument++, static_cast<cl_long>(place.byte_offset / sizeof(float)));
  }
  for (const cl_long size : grid.sizes) kernel.setArg(argument++, size);
  if (call.wants_cold_caches != 0) clear_caches(runtime);
  call.cleared_caches = call.wants_cold_caches;

  cl::Event event;
  runtime.queue.enqueueNDRangeKernel(kernel, cl::NullRange, grid.global, grid.local, nullptr,
                                     &event);
  mirror.bring_back();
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
    .version = OPTEST_PLUGIN_VERSION,
    .run = optest::plugins::reporting_errors<optest::plugins::run_naming_the_code>,
    .device_count = optest::plugins::device_count,
    .describe_device = optest::plugins::describe_device};
