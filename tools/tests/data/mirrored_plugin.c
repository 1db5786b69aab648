/* abs for dense float32, on two stand-in devices that have a memory of their own. The number of
 * elements picks a fault. */
#include <math.h>

#include "optest/backend/mirror.h"

enum {
  kSkipsAnElement = 2,
  kWritesPastTheOutput,
  kChangesItsInput,
  kWritesPastTheWorkspace,
  kReadsPastTheInput,
  kFaults,
  kRunsOutOfMemory,
  kNamesItsDevice
};

static int faulted;
static int buffers_left;

static void* allocate(void* context, size_t bytes) {
  (void)context;
  return buffers_left-- > 0 ? malloc(bytes) : NULL;
}

static void release(void* context, void* buffer) {
  (void)context;
  free(buffer);
}

static int upload(void* context, void* buffer, const void* host, size_t bytes) {
  (void)context;
  memcpy(buffer, host, bytes);
  return faulted ? 700 : 0;
}

static int download(void* context, void* host, void* buffer, size_t bytes) {
  return upload(context, host, buffer, bytes);
}

static int run(OptestCall* call) {
  const int64_t count = optest_element_count(&call->output);
  if (count == kNamesItsDevice) {
    snprintf(call->error, sizeof call->error, "on device %d", call->device);
    return OPTEST_UNSUPPORTED;
  }
  buffers_left = count == kRunsOutOfMemory ? 1 : 3;
  const OptestDeviceMemory memory = {NULL, allocate, release, upload, download};
  OptestMirror mirror;
  if (optest_mirror_open(&mirror, call, &memory) != OPTEST_OK) return OPTEST_ERROR;
  float* x = optest_mirror_pointer(&mirror, call->inputs[0].data);
  float* y = optest_mirror_pointer(&mirror, call->output.data);
  float* workspace = optest_mirror_pointer(&mirror, call->workspace);
  for (int64_t i = count == kSkipsAnElement; i < count; ++i) y[i] = fabsf(x[i]);
  if (count == kWritesPastTheOutput) y[count] = 0;
  if (count == kChangesItsInput) x[0] += 1;
  if (count == kWritesPastTheWorkspace) workspace[1] = 0;
  if (count == kReadsPastTheInput) y[0] += 0 * x[count];
  faulted = count == kFaults;
  call->cleared_caches = call->wants_cold_caches;
  call->device_seconds = call->wants_cold_caches ? 0.003 : 0.002;
  return optest_mirror_close(&mirror);
}

static size_t workspace_bytes(const OptestCall* call) {
  (void)call;
  return sizeof(float);
}

static int32_t device_count(void) { return 2; }

static void describe_device(int32_t device, OptestDevice* description) {
  snprintf(description->name, sizeof description->name, "Model %d", device);
  snprintf(description->libraries, sizeof description->libraries, "runtime 1.2; driver 3");
  snprintf(description->settings, sizeof description->settings, "fast_math=off");
}

static const char* device_fault(int32_t device) {
  (void)device;
  return faulted ? "an illegal address" : NULL;
}

const OptestPlugin optest_plugin = {.version = OPTEST_PLUGIN_VERSION,
                                    .run = run,
                                    .workspace_bytes = workspace_bytes,
                                    .device_count = device_count,
                                    .describe_device = describe_device,
                                    .device_fault = device_fault};
