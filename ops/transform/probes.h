#pragma once

#include "optest/op/probe.h"

// The calls that `check` tries on each transform.

namespace optest::transform {

void probe_transpose(Probes& probes);
void probe_reshape(Probes& probes);
void probe_broadcast_to(Probes& probes);
void probe_slice(Probes& probes);
void probe_view(Probes& probes);
void probe_pad(Probes& probes);
void probe_assemble(Probes& probes);
void probe_concat(Probes& probes);
void probe_gather(Probes& probes);
void probe_index_select(Probes& probes);
void probe_scatter(Probes& probes);

}  // namespace optest::transform
