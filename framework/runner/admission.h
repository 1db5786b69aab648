#pragma once

#include <cstdint>

#include "optest/runner/case_runner.h"

// Internal: from a case to a call that may be run.

namespace optest {

// Throws Unsupported for a tensor that is too large.
void require_within_size(int64_t elements, int64_t max_elements);

// Throws Unsupported for a case that is too large, or outside what the contract supports.
void require_admitted(const Case& test, const Signature& signature, const RunOptions& options);

// Checks the case and makes its inputs. If that throws Refusal, `call` keeps what had been made.
void prepare_call(const Case& test, const RunOptions& options, Call& call,
                  const Allocator& allocator = Storage::allocate);

// Whether the contract says that the kernel takes this case.
bool is_supported(const Case& test, const Signature& signature, const Contract& contract);

}  // namespace optest
