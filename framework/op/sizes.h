#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "optest/op/attributes.h"
#include "optest/tensor/shape.h"

// For an operator whose shapes are related, as heads in groups or a convolution's extents are.
// `check` varies and shrinks the sizes rather than the shapes, so every call that it makes is
// legal.

namespace optest {

using Sizes = std::map<std::string, int64_t, std::less<>>;

struct NamedSize {
  std::string name;
  int64_t usual = 1;  // small and ragged
  int64_t least = 1;
  int64_t most = INT64_MAX;  // that `check` tries unasked
};

struct SizedCall {
  std::vector<Dims> inputs;   // one for each parameter, optional ones too
  AttributeTexts attributes;  // those that follow from the sizes, such as topk's k
};

// Choose sizes that are independent, such as `groups` and `heads_per_group`.
struct SizeModel {
  std::vector<NamedSize> sizes;
  // Is given every size, and the attributes that the case sets, such as a convolution's strides.
  std::function<SizedCall(const Sizes&, const AttributeTexts&)> call_at;

  // The usual value of each size, but for those given. Throws std::logic_error for an unknown name.
  Sizes with(const Sizes& given = {}) const;
};

}  // namespace optest
