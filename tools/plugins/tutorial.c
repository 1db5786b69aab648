/* A whole plugin: relu, and the sum of each row, for dense float32. */
#include <stdio.h>

#include "optest/backend/plugin.h"

static int unsupported(OptestCall* call, const char* why) {
  snprintf(call->error, sizeof call->error, "%s", why);
  return OPTEST_UNSUPPORTED;
}

static int relu(OptestCall* call) {
  const float* x = call->inputs[0].data;
  float* y = call->output.data;
  for (int64_t i = 0; i < optest_element_count(&call->output); ++i) y[i] = x[i] < 0 ? 0 : x[i];
  return OPTEST_OK;
}

static int sum(OptestCall* call) {
  const DLTensor* input = &call->inputs[0];
  const OptestAttribute* axis = optest_attribute(call, "axis");
  if (input->ndim == 0) return OPTEST_ERROR; /* an illegal call must be refused */
  if (axis->count != 1 || axis->integers[0] != -1) return unsupported(call, "only axis=-1");

  const int64_t length = input->shape[input->ndim - 1];
  const float* x = input->data;
  float* y = call->output.data;
  for (int64_t row = 0; row < optest_element_count(&call->output); ++row) {
    y[row] = 0;
    for (int64_t i = 0; i < length; ++i) y[row] += x[row * length + i];
  }
  return OPTEST_OK;
}

static int run(OptestCall* call) {
  if (call->input_count != 1 || !optest_is_dense(&call->inputs[0], kDLFloat, 32) ||
      !optest_is_dense(&call->output, kDLFloat, 32)) {
    return unsupported(call, "only one dense float32 input");
  }
  if (strcmp(call->op, "relu") == 0) return relu(call);
  if (strcmp(call->op, "sum") == 0) return sum(call);
  return unsupported(call, "only relu and sum");
}

const OptestPlugin optest_plugin = {.version = OPTEST_PLUGIN_VERSION, .run = run};
