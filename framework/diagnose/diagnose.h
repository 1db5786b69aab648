#pragma once

#include <cstddef>
#include <optional>

#include "optest/accuracy/contract.h"
#include "optest/diagnose/finding.h"
#include "optest/op/call.h"

namespace optest {

// What one wrong output says about its cause, without running the kernel again. Empty where no
// pattern is clear. `poison` is what the output held before, if the kernel wrote it itself.
Findings diagnose(const Call& call, const Tensor& output, const Contract& contract,
                  std::optional<std::byte> poison = {});

}  // namespace optest
