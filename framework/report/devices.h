#pragma once

#include <string>

#include "optest/backend/backend.h"
#include "report.pb.h"

// Internal: what a report says of the device that its kernels ran on.

namespace optest {

// Leaves the run without a device if nothing is known.
void record_device(const DeviceFacts& facts, pb::Run& run);

// Whether both are named, and differently. An older report names none.
bool are_unlike(const pb::Device& a, const pb::Device& b);

// The libraries and settings that differ, as in "torch 2.10 -> torch 2.11"; or nothing.
std::string software_change(const pb::Device& before, const pb::Device& now);

// Adds what another shard says, where that is new.
void merge_device(const pb::Device& shard, pb::Device& whole);

// The text with each "torch:cuda:1" in it as "torch:cuda".
std::string without_device_indices(std::string text);

}  // namespace optest
