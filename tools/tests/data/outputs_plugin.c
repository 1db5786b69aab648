/* add_to_rows(table!, x) -> before?, of the C++ example, for float32 with any strides. The number
 * of rows chooses what it does wrong. */
#include <stdio.h>

#include "optest/backend/plugin.h"

static float* at(const DLTensor* matrix, int64_t row, int64_t column) {
  return (float*)matrix->data + row * matrix->strides[0] + column * matrix->strides[1];
}

static int run(OptestCall* call) {
  const OptestOutput* written = call->outputs[0];
  if (call->output_count != 2 || written->writes != 0 || call->outputs[1]->writes != -1 ||
      written->tensor.data != call->inputs[0].data || call->output.data != written->tensor.data) {
    snprintf(call->error, sizeof call->error, "the outputs are not as plugin.h says");
    return OPTEST_ERROR;
  }
  const DLTensor* table = optest_output(call, "table");
  const DLTensor* before = optest_output(call, "before");
  const DLTensor* x = &call->inputs[1];
  const int64_t rows = table->shape[0];
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t column = 0; column < table->shape[1]; ++column) {
      const float old = *at(table, row, column);
      /* A timed repeat that found the sum of the last one here would come to this. */
      if (old > 100) return OPTEST_ERROR;
      if (before != NULL) *at(before, row, column) = rows == 2 ? 0 : old;
      if (rows != 3) *at(table, row, column) += ((const float*)x->data)[column * x->strides[0]];
    }
  }
  if (rows == 4 && before != NULL) *at(before, rows, 0) = 0;
  return OPTEST_OK;
}

const OptestPlugin optest_plugin = {OPTEST_PLUGIN_VERSION, run, NULL};
