#pragma once

#include <string_view>

#include "optest/tensor/tensor.h"

// Internal: one serialised ONNX TensorProto, as in the test data of ONNX's operators and models.

namespace optest {

Tensor parse_onnx_tensor(std::string_view bytes);

}  // namespace optest
