/* abs for dense float32. The number of elements chooses what it does wrong. */
#include <math.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "optest/backend/plugin.h"

static size_t workspace_bytes(const OptestCall* call) { return call->input_count * sizeof(float); }

static int run(OptestCall* call) {
  const int64_t count = optest_element_count(&call->output);
  float* x = call->inputs[0].data;
  float* y = call->output.data;
  float* workspace = call->workspace;
  for (int64_t i = 0; i < (count == 2 ? count - 1 : count); ++i) y[i] = fabsf(x[i]);
  if (count == 3) y[count] = 0;
  if (count == 4) y[-1] = 0;
  if (count == 5) x[0] += 1;
  if (count == 6) y[0] += 0 * workspace[0];
  if (count == 7) workspace[1] = 0;
  if (count == 8) raise(SIGSEGV);
  if (count == 9) {
    puts("last words");
    abort();
  }
  if (count == 10) pause();
  if (count == 11) {
    snprintf(call->error, sizeof call->error, "tile %d on device %d", (int)call->tiling->tile[0],
             call->device);
    return OPTEST_ERROR;
  }
  return OPTEST_OK;
}

const OptestPlugin optest_plugin = {OPTEST_PLUGIN_VERSION, run, workspace_bytes};
