#pragma once

#include <array>
#include <cstddef>
#include <optional>
#include <string>

#include "optest/suite/placement.h"
#include "optest/tensor/tensor.h"

// Tensors with poison around them and in the gaps of their strides: a stray read then spoils the
// result, and a stray write shows.

namespace optest {

// The first is NaN in every type that has one. The second is finite, for where NaN is the right
// result. In a 4-bit type they are different values too.
inline constexpr std::array<std::byte, 2> kPoisons = {std::byte{0xFF}, std::byte{0x5A}};

// The byte that stands for one of kPoisons in a type: 0x80 for the first, where that is the only
// NaN. The functions below apply it themselves.
std::byte poison_for(DType dtype, std::byte poison);

// With `elements_too` false, the elements of a dense tensor are left for the caller to write.
Tensor allocate_guarded(const TensorSpec& spec, const Placement& placement, std::byte poison,
                        bool elements_too, const Allocator& allocator = Storage::allocate);

// Says where something wrote outside the tensor's elements.
std::optional<std::string> find_stray_write(const Tensor& tensor, std::byte poison);

// How many elements still hold the poison.
int64_t count_poisoned(const Tensor& tensor, std::byte poison);

}  // namespace optest
