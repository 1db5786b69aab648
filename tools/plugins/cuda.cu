// add, and sum and softmax over the last axis, for dense float32 on a CUDA device.
//
//   nvcc -shared -Xcompiler -fPIC -I PREFIX/include cuda.cu -o libcuda_example.so

#include <cuda_runtime.h>

#include <algorithm>
#include <string>

#include "support.h"

namespace optest::plugins {
namespace {

constexpr int kThreads = 256;
constexpr int64_t kMostBlocks = 65536;

__global__ void add(float* y, const float* a, const float* b, int64_t count) {
  const int64_t stride = int64_t{gridDim.x} * kThreads;
  for (int64_t i = int64_t{blockIdx.x} * kThreads + threadIdx.x; i < count; i += stride) {
    y[i] = a[i] + b[i];
  }
}

// Joins one value from each thread of a block in a tree, and gives the result to all of them.
template <class Join>
__device__ float across_block(float value, Join join) {
  __shared__ float partial[kThreads];
  partial[threadIdx.x] = value;
  for (unsigned width = kThreads / 2; width > 0; width /= 2) {
    __syncthreads();
    if (threadIdx.x < width) {
      partial[threadIdx.x] = join(partial[threadIdx.x], partial[threadIdx.x + width]);
    }
  }
  __syncthreads();
  const float joined = partial[0];
  __syncthreads();  // before the next use overwrites it
  return joined;
}

__device__ float block_sum(float value) {
  return across_block(value, [](float a, float b) { return a + b; });
}

// In these two, a block takes a row at a time.
__global__ void sum(float* y, const float* x, int64_t rows, int64_t length) {
  for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
    float total = 0;
    for (int64_t i = threadIdx.x; i < length; i += kThreads) total += x[row * length + i];
    total = block_sum(total);
    if (threadIdx.x == 0) y[row] = total;
  }
}

__global__ void softmax(float* y, const float* x, int64_t rows, int64_t length) {
  for (int64_t row = blockIdx.x; row < rows; row += gridDim.x) {
    const int64_t first = row * length + threadIdx.x;
    const int64_t end = (row + 1) * length;
    float peak = -INFINITY;
    for (int64_t i = first; i < end; i += kThreads) peak = fmaxf(peak, x[i]);
    peak = across_block(peak, [](float a, float b) { return fmaxf(a, b); });
    float total = 0;
    for (int64_t i = first; i < end; i += kThreads) total += expf(x[i] - peak);
    total = block_sum(total);
    for (int64_t i = first; i < end; i += kThreads) y[i] = expf(x[i] - peak) / total;
  }
}

void require(cudaError_t result) {
  if (result != cudaSuccess) throw std::runtime_error(cudaGetErrorString(result));
}

const OptestDeviceMemory kMemory = {
    nullptr,
    [](void*, size_t bytes) {
      void* buffer = nullptr;
      return cudaMalloc(&buffer, bytes) == cudaSuccess ? buffer : nullptr;
    },
    [](void*, void* buffer) { cudaFree(buffer); },
    [](void*, void* buffer, const void* host, size_t bytes) -> int {
      return cudaMemcpy(buffer, host, bytes, cudaMemcpyHostToDevice);
    },
    [](void*, void* host, void* buffer, size_t bytes) -> int {
      return cudaMemcpy(host, buffer, bytes, cudaMemcpyDeviceToHost);
    }};

// What is made once, on the device of the first call.
struct Runtime {
  explicit Runtime(int device) {
    require(cudaSetDevice(device));
    require(cudaEventCreate(&start));
    require(cudaEventCreate(&end));
  }

  void clear_caches() {
    if (filler == nullptr) require(cudaMalloc(&filler, kCacheFillerBytes));
    require(cudaMemsetAsync(filler, 0, kCacheFillerBytes));
  }

  cudaEvent_t start{};
  cudaEvent_t end{};
  void* filler = nullptr;
};

void require_supported(const OptestCall& call) {
  const std::string op = call.op;
  support_only(op == "add" || op == "sum" || op == "softmax", "only add, sum and softmax");
  for (int i = -1; i < call.input_count; ++i) {
    const DLTensor& tensor = i < 0 ? call.output : call.inputs[i];
    support_only(optest_is_dense(&tensor, kDLFloat, 32) != 0 && optest_element_count(&tensor) > 0,
                 "only dense float32, and not empty");
  }
  if (op == "add") {
    support_only(shape_of(call.inputs[0]) == shape_of(call.inputs[1]), "no broadcasting");
  } else {
    support_only(single_axis(call) == call.inputs[0].ndim - 1, "only the last axis");
  }
}

void launch(const OptestCall& call, const Mirror& mirror) {
  const std::string_view op = call.op;
  const DLTensor& input = call.inputs[0];
  const int64_t count = optest_element_count(&input);
  const float* x = mirror.pointer_to<float>(input);
  float* y = mirror.pointer_to<float>(call.output);
  if (op == "add") {
    const int64_t blocks = std::min((count + kThreads - 1) / kThreads, kMostBlocks);
    add<<<blocks, kThreads>>>(y, x, mirror.pointer_to<float>(call.inputs[1]), count);
    return;
  }
  const int64_t length = input.shape[input.ndim - 1];
  const int64_t rows = count / length;
  (op == "sum" ? sum : softmax)<<<std::min(rows, kMostBlocks), kThreads>>>(y, x, rows, length);
}

void run(OptestCall& call) {
  require_supported(call);
  static Runtime runtime(call.device);
  Mirror mirror(call, kMemory);
  if (call.wants_cold_caches != 0) runtime.clear_caches();
  call.cleared_caches = call.wants_cold_caches;

  require(cudaEventRecord(runtime.start));
  launch(call, mirror);
  require(cudaEventRecord(runtime.end));
  require(cudaGetLastError());
  require(cudaEventSynchronize(runtime.end));
  float milliseconds = 0;
  require(cudaEventElapsedTime(&milliseconds, runtime.start, runtime.end));
  call.device_seconds = milliseconds * 1e-3;
  mirror.bring_back();
}

int32_t device_count() {
  int count = 0;
  const cudaError_t result = cudaGetDeviceCount(&count);
  if (result != cudaSuccess) std::fprintf(stderr, "CUDA: %s\n", cudaGetErrorString(result));
  return result == cudaSuccess ? count : 0;
}

void describe_device(int32_t device, OptestDevice* description) {
  cudaDeviceProp properties{};
  cudaGetDeviceProperties(&properties, device);
  std::snprintf(description->name, sizeof description->name, "%s", properties.name);
  int driver = 0;
  cudaDriverGetVersion(&driver);
  std::snprintf(description->libraries, sizeof description->libraries,
                "CUDA %d.%d; a driver for CUDA %d.%d", CUDART_VERSION / 1000,
                CUDART_VERSION % 1000 / 10, driver / 1000, driver % 1000 / 10);
}

// After an illegal address or a failed assertion, every call in this process gives that error.
const char* device_fault(int32_t device) {
  cudaGetLastError();  // Clears an error that does not last, such as a lack of memory.
  cudaError_t result = cudaSetDevice(device);
  if (result == cudaSuccess) result = cudaDeviceSynchronize();
  return result == cudaSuccess ? nullptr : cudaGetErrorString(result);
}

}  // namespace
}  // namespace optest::plugins

const OptestPlugin optest_plugin = {OPTEST_PLUGIN_VERSION,
                                    optest::plugins::reporting_errors<optest::plugins::run>,
                                    nullptr,
                                    optest::plugins::device_count,
                                    optest::plugins::describe_device,
                                    optest::plugins::device_fault};
