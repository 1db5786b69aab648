#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "optest/tensor/tensor.h"

// Internal: the safetensors format: a length, a JSON header of that length, then the data.

namespace optest {

bool looks_like_safetensors(std::string_view bytes);

Tensor parse_safetensors(const std::shared_ptr<Storage>& bytes, const std::string& name);

}  // namespace optest
