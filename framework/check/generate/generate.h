#pragma once

#include <cstdint>
#include <functional>
#include <vector>

#include "optest/suite/case.h"

// Turns an operator's probes into cases: crossed with layouts, and fitted to the kernel.

namespace optest {

namespace pb {
class Dropped;
}

// Of the cases that mix several factors. They are most of all, and come after the plain ones.
inline constexpr const char* kCrossedTag = "crossed";

struct Generation {
  bool deep = false;
  bool huge = false;
  uint64_t seed = 0;
  Dims tiles;
  int64_t alignment = 0;      // in bytes, if the kernel has one
  AttributeTexts attributes;  // for every case of an operator that has them
  Contract contract;
  bool negative_strides = true;
  // Whether the kernel takes such a call. Otherwise it takes all.
  std::function<bool(const Signature&, bool in_place)> offers;
  // If set, it gains the probes that gave no case, counted by the reason.
  std::vector<pb::Dropped>* dropped = nullptr;
};

// The plainest case comes first. Names depend on the seed only where `deep` is set.
std::vector<Case> generate_cases(const Operator& op, DType dtype, const Generation& generation);

}  // namespace optest
