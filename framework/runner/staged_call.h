#pragma once

#include <cstdint>
#include <vector>

#include "optest/backend/backend.h"
#include "optest/suite/case.h"

namespace optest {

// Internal: a call with fresh, poisoned outputs, which one backend can run.
class StagedCall {
 public:
  enum class Output : uint8_t { kAsTheCaseSays, kDense };

  StagedCall(const Case& test, const Call& call, Backend& backend, Output output, std::byte poison);
  StagedCall(const StagedCall&) = delete;
  StagedCall& operator=(const StagedCall&) = delete;
  ~StagedCall() = default;

  Request& request() { return request_; }
  const Tensor& output() const { return request_.output; }
  // All of them, absent or not.
  std::vector<Tensor> outputs() const;

 private:
  Call call_;  // an input that is overwritten is here a copy, in the output that overwrites it
  Request request_;
};

// Where that backend wants its tensors.
Allocator allocator_of(Backend& backend);

}  // namespace optest
