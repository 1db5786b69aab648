#pragma once

#include <deque>
#include <map>
#include <nlohmann/json.hpp>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "optest/backend/plugin.h"
#include "packed_storage.h"

namespace optest {

using Json = nlohmann::json;

inline constexpr DLTensor kAbsent{.device = {kDLCPU, 0}};

// Why a plugin of that version of the interface can't be handed the call, if it can't.
std::optional<std::string> why_not_expressible(const Json& message, uint32_t version);

// A message as an OptestCall, which points into both this and the message.
class UnpackedCall {
 public:
  UnpackedCall(const Json& message, std::byte* arena, int device);

  OptestCall call{.output = kAbsent};

  // The memory that the plugin is handed for one of the message's tensors, with its guards.
  std::span<std::byte> storage_of(const Json& spec) const;
  // Hands the plugin its workspace, which lies in `storage`. Call it once.
  void set_workspace(std::span<std::byte> storage, size_t offset);
  // Lets the program see what the plugin wrote to 4-bit tensors.
  void write_back() const;

 private:
  int64_t* keep(const Json& list);
  void list_storage(std::span<std::byte> storage);
  DLTensor tensor(const Json& spec);
  OptestOutput output(const Json& spec);
  OptestAttribute attribute(const Json& entry);

  std::byte* arena_;
  std::map<int64_t, PackedStorage> packed_;  // by their offsets in the arena
  std::deque<std::vector<int64_t>> lists_;
  std::vector<DLTensor> inputs_;
  std::deque<OptestAttribute> attributes_;
  std::vector<const OptestAttribute*> attribute_pointers_;
  std::deque<OptestOutput> outputs_;
  std::vector<const OptestOutput*> output_pointers_;
  std::vector<OptestStorage> storages_;
  OptestTiling tiling_{};
};

}  // namespace optest
