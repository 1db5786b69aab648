#pragma once

#include <memory>
#include <optional>
#include <string>

#include "optest/io/tensor_file.h"

// Internal: NumPy's .npy, versions 1 to 3, and .npz archives of them.

namespace optest {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

LoadedTensor parse_npy(const std::shared_ptr<Storage>& bytes, const std::optional<DType>& hint);
LoadedTensor parse_npz(const std::shared_ptr<Storage>& bytes, const std::string& name,
                       const std::optional<DType>& hint);
// Unpacks only the header.
TensorSpec npz_spec(const std::shared_ptr<Storage>& bytes, const std::string& name,
                    const std::optional<DType>& hint);

std::string npy_header(const TensorSpec& spec);

}  // namespace optest
