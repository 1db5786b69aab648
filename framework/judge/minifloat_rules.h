#pragma once

#include <cstdint>
#include <span>

#include "optest/judge/element_rules.h"
#include "optest/judge/scan.h"

// Internal: the judge's rules for floats of at most 8 bits, which may lack infinity, NaN, a sign or
// an even spacing. The vector scans assume IEEE 754, so these types are scanned one by one.

namespace optest {

// `allowed` is the element's allowance. With `any_sign`, either zero stands for the other.
Fit minifloat_fit(const Limit& limit, double got, double expected, double allowed, bool any_sign);

// As scan_block.
int64_t scan_minifloat_block(const Limit& limit, std::span<const double> got,
                             std::span<const double> expected, std::span<const double> slack,
                             ScanState& state, int32_t* suspects);

}  // namespace optest
