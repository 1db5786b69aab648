#pragma once

#include <cstdint>

#include "optest/suite/case.h"

// Internal: the reasons to skip a case that show before any tensor is allocated.

namespace optest {

// Both throw Unsupported.
void require_within_size(const Signature& signature, int64_t max_elements);
void require_supported(const Case& test, const Signature& signature, const Contract& contract);

}  // namespace optest
