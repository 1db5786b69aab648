#include "unpacked_call.h"

#include <fmt/format.h>

#include <algorithm>

#include "optest/base/text.h"
#include "optest/tensor/dtype.h"

namespace optest {
namespace {

uint8_t dlpack_code(DType dtype) {
  using enum DType;
  switch (dtype) {
    case kBool:
      return OPTEST_DL_BOOL;
    case kInt4:
    case kInt8:
    case kInt16:
    case kInt32:
    case kInt64:
      return kDLInt;
    case kUInt4:
    case kUInt8:
    case kUInt16:
    case kUInt32:
    case kUInt64:
      return kDLUInt;
    case kFloat16:
    case kFloat32:
    case kFloat64:
      return kDLFloat;
    case kBFloat16:
      return kDLBfloat;
    case kFloat8E4M3Fn:
      return OPTEST_DL_FLOAT8_E4M3FN;
    case kFloat8E5M2:
      return OPTEST_DL_FLOAT8_E5M2;
    case kFloat8E4M3Fnuz:
      return OPTEST_DL_FLOAT8_E4M3FNUZ;
    case kFloat8E5M2Fnuz:
      return OPTEST_DL_FLOAT8_E5M2FNUZ;
    case kFloat8E8M0Fnu:
      return OPTEST_DL_FLOAT8_E8M0FNU;
    case kFloat4E2M1Fn:
      return OPTEST_DL_FLOAT4_E2M1FN;
    case kHiFloat8:
      return OPTEST_DL_HIFLOAT8;
  }
  throw std::logic_error("not a type");
}

DLDataType dlpack_type(const std::string& name) {
  const DType dtype = parse_dtype(name);
  return {dlpack_code(dtype), static_cast<uint8_t>(bits_of(dtype)), 1};
}

int32_t count(const Json& list) { return static_cast<int32_t>(list.size()); }
const char* text(const Json& value) { return value.get_ref<const std::string&>().c_str(); }

// The first type of a tensor or an attribute that version 1 has no code for.
std::optional<std::string> narrow_type_in(const Json& message) {
  for (const char* list : {"inputs", "outputs", "attributes"}) {
    for (const Json& entry : message.at(list)) {
      const Json& typed = entry.contains("value") ? entry.at("value") : entry;
      if (typed.contains("dtype") && is_narrow(parse_dtype(text(typed.at("dtype"))))) {
        return text(typed.at("dtype"));
      }
    }
  }
  return std::nullopt;
}

std::optional<std::string> beyond_version_1(const Json& message) {
  const Json& outputs = message.at("outputs");
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].contains("writes")) {
      return fmt::format("the written argument `{}`", text(outputs[i].at("name")));
    }
    if (i > 0 && !outputs[i].is_null()) {
      return fmt::format("the further output `{}`", text(outputs[i].at("name")));
    }
  }
  return narrow_type_in(message);
}

}  // namespace

std::optional<std::string> why_not_expressible(const Json& message, uint32_t version) {
  if (const auto novelty = version < 2 ? beyond_version_1(message) : std::nullopt) {
    return fmt::format("a plugin of version 1 can't be handed {}; rebuild it with this plugin.h",
                       *novelty);
  }
  return std::nullopt;
}

UnpackedCall::UnpackedCall(const Json& message, std::byte* arena, int device) : arena_(arena) {
  for (const Json& input : message.at("inputs")) inputs_.push_back(tensor(input));
  for (const Json& spec : message.at("outputs")) {
    output_pointers_.push_back(&outputs_.emplace_back(output(spec)));
  }
  for (const Json& entry : message.at("attributes")) {
    attribute_pointers_.push_back(&attributes_.emplace_back(attribute(entry)));
  }
  const Json& hints = message.at("tiling");
  tiling_ = {count(hints.at("view")), keep(hints.at("view")), count(hints.at("tile")),
             keep(hints.at("tile")),  hints.at("cores"),      hints.at("split_k")};
  call = {.op = text(message.at("op")),
          .input_count = count(message.at("inputs")),
          .inputs = inputs_.data(),
          .output = outputs_.front().tensor,
          .attribute_count = count(message.at("attributes")),
          .attributes = attribute_pointers_.data(),
          .tiling = &tiling_,
          .device = device,
          .device_seconds = -1,
          .output_count = count(message.at("outputs")),
          .outputs = output_pointers_.data(),
          .storage_count = static_cast<int32_t>(storages_.size()),
          .storages = storages_.data(),
          .wants_cold_caches = message.value("cold_caches", false) ? 1 : 0};
}

void UnpackedCall::list_storage(std::span<std::byte> storage) {
  const void* start = storage.data();
  if (std::ranges::find(storages_, start, &OptestStorage::data) != storages_.end()) return;
  storages_.push_back({storage.data(), storage.size()});
}

void UnpackedCall::set_workspace(std::span<std::byte> storage, size_t offset) {
  list_storage(storage);
  call.workspace = &storage[offset];
  call.storage_count = static_cast<int32_t>(storages_.size());
  call.storages = storages_.data();
}

int64_t* UnpackedCall::keep(const Json& list) {
  return lists_.emplace_back(list.get<std::vector<int64_t>>()).data();
}

DLTensor UnpackedCall::tensor(const Json& spec) {
  DLTensor result = kAbsent;
  if (!spec.contains("begin")) return result;
  result.dtype = dlpack_type(spec.at("dtype"));
  result.ndim = count(spec.at("shape"));
  result.shape = keep(spec.at("shape"));
  result.strides = keep(spec.at("strides"));
  const int64_t first = spec.at("offset");
  if (result.dtype.bits < 8) {
    int64_t last = first;
    for (int axis = 0; axis < result.ndim; ++axis) {
      last += (result.shape[axis] - 1) * std::max<int64_t>(result.strides[axis], 0);
    }
    packed_.try_emplace(spec.at("begin").get<int64_t>(), storage_of(spec), first, last);
  }
  list_storage(storage_of(spec));
  result.data = storage_of(spec).data() + first * std::max(result.dtype.bits / 8, 1);
  return result;
}

std::span<std::byte> UnpackedCall::storage_of(const Json& spec) const {
  const int64_t begin = spec.at("begin");
  if (const auto found = packed_.find(begin); found != packed_.end()) return found->second.bytes();
  return {arena_ + begin, arena_ + spec.at("end").get<int64_t>()};
}

void UnpackedCall::write_back() const {
  for (const auto& [begin, storage] : packed_) storage.write_back();
}

OptestOutput UnpackedCall::output(const Json& spec) {
  if (spec.is_null()) return {"", kAbsent, -1};
  return {text(spec.at("name")), tensor(spec), spec.value("writes", -1)};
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
