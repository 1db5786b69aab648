#pragma once

#include <string>
#include <vector>

#include "optest/check/draft/kept_run.h"

// Internal: fits a `limit` clause to the errors that were measured.

namespace optest {

struct FittedLimit {
  std::string fields;  // such as "ulps: 4 absolute: 6e-08"
  size_t mended = 0;   // the runs whose imprecise elements it all admits
};

// For that output's `imprecise` elements under `contract`. The limit that admits those of the most
// runs comes first, and among equals the one that is tightest on the everyday data of `plainest`.
std::vector<FittedLimit> fit_limits(const std::vector<const KeptRun*>& runs, size_t output,
                                    const KeptRun& plainest, const Contract& contract);

}  // namespace optest
