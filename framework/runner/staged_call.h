#pragma once

#include <cstdint>

#include "optest/backend/backend.h"
#include "optest/suite/case.h"

namespace optest {

// Internal: a call with a fresh, poisoned output, which one backend can run.
class StagedCall {
 public:
  enum class Output : uint8_t { kAsTheCaseSays, kDense };

  StagedCall(const Case& test, const Call& call, Backend& backend, Output output, std::byte poison);
  StagedCall(const StagedCall&) = delete;
  StagedCall& operator=(const StagedCall&) = delete;
  ~StagedCall() = default;

  Request& request() { return request_; }
  const Tensor& output() const { return request_.output; }

 private:
  Call call_;  // in place, its first input is a copy in the output
  Request request_;
};

// Where that backend wants its tensors.
Allocator allocator_of(Backend& backend);

}  // namespace optest
