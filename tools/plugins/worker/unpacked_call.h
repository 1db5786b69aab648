#pragma once

#include <deque>
#include <nlohmann/json.hpp>
#include <vector>

#include "optest/backend/plugin.h"

namespace optest {

using Json = nlohmann::json;

inline constexpr DLTensor kAbsent{.device = {kDLCPU, 0}};

// A message as an OptestCall, which points into both this and the message.
class UnpackedCall {
 public:
  UnpackedCall(const Json& message, std::byte* arena, int device);

  OptestCall call{.output = kAbsent};

 private:
  int64_t* keep(const Json& list);
  DLTensor tensor(const Json& spec);
  OptestAttribute attribute(const Json& entry);

  std::byte* arena_;
  std::deque<std::vector<int64_t>> lists_;
  std::vector<DLTensor> inputs_;
  std::deque<OptestAttribute> attributes_;
  std::vector<const OptestAttribute*> pointers_;
  OptestTiling tiling_{};
};

}  // namespace optest
