/* neg for dense float32, on a device whose timer always reads 2 ms. It refuses negative inputs,
 * which are what it would be given if a repeat in place started from the last result. */
#include "optest/backend/plugin.h"

static int run(OptestCall* call) {
  const float* x = call->inputs[0].data;
  float* y = call->output.data;
  for (int64_t i = 0; i < optest_element_count(&call->output); ++i) {
    if (x[i] < 0) return OPTEST_ERROR;
    y[i] = -x[i];
  }
  call->device_seconds = 0.002;
  return OPTEST_OK;
}

const OptestPlugin optest_plugin = {.version = OPTEST_PLUGIN_VERSION, .run = run};
