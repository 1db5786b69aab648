#include "unpacked_call.h"

#include "optest/base/text.h"
#include "optest/tensor/dtype.h"

namespace optest {
namespace {

DLDataType dlpack_type(const std::string& name) {
  const DType dtype = parse_dtype(name);
  uint8_t code = is_signed(dtype) ? kDLInt : kDLUInt;
  if (is_float(dtype)) code = dtype == DType::kBFloat16 ? kDLBfloat : kDLFloat;
  if (dtype == DType::kBool) code = OPTEST_DL_BOOL;
  return {code, static_cast<uint8_t>(8 * size_of(dtype)), 1};
}

int32_t count(const Json& list) { return static_cast<int32_t>(list.size()); }
const char* text(const Json& value) { return value.get_ref<const std::string&>().c_str(); }

}  // namespace

UnpackedCall::UnpackedCall(const Json& message, std::byte* arena, int device) : arena_(arena) {
  for (const Json& input : message.at("inputs")) inputs_.push_back(tensor(input));
  for (const Json& entry : message.at("attributes")) {
    pointers_.push_back(&attributes_.emplace_back(attribute(entry)));
  }
  const Json& hints = message.at("tiling");
  tiling_ = {count(hints.at("view")), keep(hints.at("view")), count(hints.at("tile")),
             keep(hints.at("tile")),  hints.at("cores"),      hints.at("split_k")};
  call = {.op = text(message.at("op")),
          .input_count = count(message.at("inputs")),
          .inputs = inputs_.data(),
          .output = tensor(message.at("output")),
          .attribute_count = count(message.at("attributes")),
          .attributes = pointers_.data(),
          .tiling = &tiling_,
          .device = device,
          .device_seconds = -1};
}

int64_t* UnpackedCall::keep(const Json& list) {
  return lists_.emplace_back(list.get<std::vector<int64_t>>()).data();
}

DLTensor UnpackedCall::tensor(const Json& spec) {
  DLTensor result = kAbsent;
  if (!spec.contains("begin")) return result;
  result.dtype = dlpack_type(spec.at("dtype"));
  result.data = arena_ + spec.at("begin").get<int64_t>() +
                spec.at("offset").get<int64_t>() * result.dtype.bits / 8;
  result.ndim = count(spec.at("shape"));
  result.shape = keep(spec.at("shape"));
  result.strides = keep(spec.at("strides"));
  return result;
}

OptestAttribute UnpackedCall::attribute(const Json& entry) {
  const std::string kind = entry.at("value").begin().key();
  const Json& value = entry.at("value").front();
  OptestAttribute result{.name = text(entry.at("name")), .is_none = kind == "none" ? 1 : 0};
  if (kind == "bool" || kind == "int" || kind == "ints") {
    const Json single = kind == "bool" ? Json(value == true ? 1 : 0) : value;
    const Json list = kind == "ints" ? value : Json::array({single});
    result.count = count(list);
    result.integers = keep(list);
    if (list.size() == 1) result.real = list.front();
  }
  if (kind == "real") result.real = parse_double(text(value));
  if (kind == "text" || kind == "dtype") result.text = text(value);
  if (kind == "dtype") result.dtype = dlpack_type(value);
  return result;
}

}  // namespace optest
