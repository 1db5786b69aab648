#include "optest/io/onnx.h"

#include <climits>
#include <cstring>
#include <map>
#include <string>

#include "onnx_tensor.pb.h"
#include "optest/base/error.h"
#include "optest/io/packed.h"
#include "optest/tensor/limits.h"

namespace optest {
namespace {

using enum DType;

DType type_of(const pb::OnnxTensor& tensor) {
  static const std::map<int, DType> types = {{1, kFloat32},
                                             {2, kUInt8},
                                             {3, kInt8},
                                             {4, kUInt16},
                                             {5, kInt16},
                                             {6, kInt32},
                                             {7, kInt64},
                                             {9, kBool},
                                             {10, kFloat16},
                                             {11, kFloat64},
                                             {12, kUInt32},
                                             {13, kUInt64},
                                             {16, kBFloat16},
                                             {17, kFloat8E4M3Fn},
                                             {18, kFloat8E4M3Fnuz},
                                             {19, kFloat8E5M2},
                                             {20, kFloat8E5M2Fnuz},
                                             {21, kUInt4},
                                             {22, kInt4},
                                             {23, kFloat4E2M1Fn},
                                             {24, kFloat8E8M0Fnu}};
  const auto found = types.find(tensor.data_type());
  if (found == types.end()) {
    throw Error("has ONNX's data type {}, which is not supported", tensor.data_type());
  }
  return found->second;
}

// The low `width` bytes of each number, back to back.
template <class Numbers>
std::string low_bytes(const Numbers& numbers, int64_t width) {
  std::string bytes;
  for (const auto& number : numbers) bytes.append(reinterpret_cast<const char*>(&number), width);
  return bytes;
}

// A typed field as raw_data would hold it. int32_data has the bits of each type that has no field
// of its own, and for a 4-bit type one byte of two elements in each entry.
std::string typed_data(const pb::OnnxTensor& tensor, DType dtype) {
  const int64_t width = size_of(dtype);
  if (dtype == kFloat32) return low_bytes(tensor.float_data(), width);
  if (dtype == kFloat64) return low_bytes(tensor.double_data(), width);
  if (dtype == kInt64) return low_bytes(tensor.int64_data(), width);
  if (dtype == kUInt32 || dtype == kUInt64) return low_bytes(tensor.uint64_data(), width);
  return low_bytes(tensor.int32_data(), width);
}

}  // namespace

Tensor parse_onnx_tensor(std::string_view bytes) {
  pb::OnnxTensor tensor;
  if (bytes.size() > INT_MAX ||
      !tensor.ParseFromArray(bytes.data(), static_cast<int>(bytes.size())) ||
      !tensor.has_data_type()) {
    throw Error(
        "is no ONNX tensor, or is cut short; raw data needs its type and shape, as in "
        "x.pb:float16:128x64");
  }
  if (tensor.has_segment()) throw Error("is only a segment of a tensor, or is no ONNX tensor");
  if (tensor.data_location() != 0) {
    throw Error("keeps its data in another file; name that one, as in x.bin:float16:128x64");
  }
  const TensorSpec spec{type_of(tensor), {tensor.dims().begin(), tensor.dims().end()}};
  require_legal_shape(spec.shape);
  const std::string data = tensor.has_raw_data() ? std::move(*tensor.mutable_raw_data())
                                                 : typed_data(tensor, spec.dtype);
  const Tensor copy = Tensor::empty(kUInt8, {std::ssize(data)});
  std::memcpy(copy.data(), data.data(), data.size());
  return view_raw(copy.storage(), 0, std::ssize(data), spec);
}

}  // namespace optest
