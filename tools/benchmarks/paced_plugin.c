/* relu and row sums, done several times over. A build with one more pass of relu is slower by a
 * known share, which is what gate_trust.py needs. */
#include "optest/backend/plugin.h"

static void relu(const OptestCall* call) {
  const float* x = call->inputs[0].data;
  float* y = call->output.data;
  const int64_t count = optest_element_count(&call->output);
  for (int64_t i = 0; i < count; ++i) y[i] = x[i] < 0 ? 0 : x[i];
}

static void sum(const OptestCall* call) {
  const int64_t length = call->inputs[0].shape[call->inputs[0].ndim - 1];
  const float* x = call->inputs[0].data;
  float* y = call->output.data;
  for (int64_t row = 0; row < optest_element_count(&call->output); ++row) {
    float total = 0;
    for (int64_t i = 0; i < length; ++i) total += x[row * length + i];
    y[row] = total;
  }
}

static int run(OptestCall* call) {
  const int is_relu = strcmp(call->op, "relu") == 0;
  if ((!is_relu && strcmp(call->op, "sum") != 0) || call->inputs[0].ndim == 0 ||
      !optest_is_dense(&call->inputs[0], kDLFloat, 32) ||
      !optest_is_dense(&call->output, kDLFloat, 32)) {
    return OPTEST_UNSUPPORTED;
  }
  /* Through a volatile pointer, so that the compiler can't merge the passes. */
  void (*volatile pass)(const OptestCall*) = is_relu ? relu : sum;
  const int passes = 5 + is_relu * (RELU_PASSES - 5);
  for (int i = 0; i < passes; ++i) pass(call);
  return OPTEST_OK;
}

const OptestPlugin optest_plugin = {.version = OPTEST_PLUGIN_VERSION, .run = run};
