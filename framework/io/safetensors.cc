#include "optest/io/safetensors.h"

#include <cstring>
#include <nlohmann/json.hpp>
#include <vector>

#include "optest/base/error.h"
#include "optest/io/packed.h"

namespace optest {
namespace {

constexpr size_t kLengthBytes = 8;
constexpr uint64_t kMaxHeaderBytes = 100'000'000;  // the format's own limit

// Empty if the file does not start with one.
std::string_view header_of(std::string_view bytes) {
  if (bytes.size() < kLengthBytes) return {};
  uint64_t length = 0;
  std::memcpy(&length, bytes.data(), kLengthBytes);
  if (length > std::min<uint64_t>(kMaxHeaderBytes, bytes.size() - kLengthBytes)) return {};
  return bytes.substr(kLengthBytes, length);
}

}  // namespace

bool looks_like_safetensors(std::string_view bytes) {
  return header_of(bytes).starts_with("{\"") && nlohmann::json::accept(header_of(bytes));
}

Tensor parse_safetensors(const std::shared_ptr<Storage>& bytes, const std::string& name) {
  const std::string_view text = header_of(bytes->text());
  if (!text.starts_with('{')) throw Error("is not a whole safetensors file");
  try {
    const nlohmann::json header = nlohmann::json::parse(text);
    std::vector<std::string> names;
    for (const auto& item : header.items()) {
      if (item.key() != "__metadata__") names.push_back(item.key());
    }
    const nlohmann::json& entry = header.at(choose_name(names, name));
    const auto begin = entry.at("data_offsets").at(0).get<int64_t>();
    const auto end = entry.at("data_offsets").at(1).get<int64_t>();
    const auto data = static_cast<int64_t>(kLengthBytes + text.size());
    if (begin < 0 || end < begin || end > bytes->size() - data) {
      throw Error("its offsets {} to {} lie outside its {} bytes of data", begin, end,
                  bytes->size() - data);
    }
    return view_packed(
        bytes, data + begin, end - begin,
        {parse_dtype(entry.at("dtype").get<std::string>()), entry.at("shape").get<Dims>()});
  } catch (const nlohmann::json::exception& error) {
    throw Error("its safetensors header is malformed: {}", error.what());
  }
}

}  // namespace optest
