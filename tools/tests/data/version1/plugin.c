/* Reads every field of a call, so that moving any of them shows. It computes one sum. */
#include <stdio.h>

#include "optest/backend/plugin.h"

static size_t workspace_bytes(const OptestCall* call) {
  return sizeof(float) * optest_element_count(&call->output);
}

static int run(OptestCall* call) {
  const OptestTiling* tiling = call->tiling;
  if (strcmp(call->op, "cast") == 0) {
    const OptestAttribute* to = optest_attribute(call, "to");
    snprintf(call->error, sizeof call->error, "to %s, of %d bits", to->text, to->dtype.bits);
    return OPTEST_UNSUPPORTED;
  }
  if (strcmp(call->op, "rms_norm") == 0) {
    snprintf(call->error, sizeof call->error, "eps %g, %d inputs, weight %s",
             optest_attribute(call, "eps")->real, call->input_count,
             call->inputs[1].data == NULL ? "absent" : "given");
    return OPTEST_UNSUPPORTED;
  }
  const OptestAttribute* axis = optest_attribute(call, "axis");
  if (axis->is_none) {
    snprintf(call->error, sizeof call->error,
             "view %d of %d, tile %d of %d, %d cores, %d parts, device %d", (int)tiling->view[1],
             tiling->view_count, (int)tiling->tile[1], tiling->tile_count, tiling->cores,
             tiling->split_k, call->device);
    return OPTEST_ERROR;
  }
  if (axis->count != 1 || axis->integers[0] != 0) return OPTEST_ERROR;

  const DLTensor* x = &call->inputs[0];
  float* sums = call->workspace;
  for (int64_t column = 0; column < x->shape[1]; ++column) {
    sums[column] = 0;
    for (int64_t row = 0; row < x->shape[0]; ++row) {
      sums[column] += ((const float*)x->data)[row * x->strides[0] + column * x->strides[1]];
    }
  }
  memcpy(call->output.data, sums, call->workspace_bytes);
  call->device_seconds = 0.25;
  return OPTEST_OK;
}

const OptestPlugin optest_plugin = {OPTEST_PLUGIN_VERSION, run, workspace_bytes};
