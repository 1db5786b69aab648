#include "optest/io/safetensors.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <nlohmann/json.hpp>
#include <vector>

#include "optest/base/error.h"
#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/io/packed.h"
#include "optest/io/reading.h"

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

// Each level costs the parser far more memory than its one byte.
void require_shallow(std::string_view json) {
  constexpr int kMaxNesting = 32;
  int depth = 0;
  bool in_string = false;
  for (size_t i = 0; i < json.size(); ++i) {
    const char c = json[i];
    if (c == '"') in_string = !in_string;
    if (in_string && c == '\\') ++i;
    if (!in_string && (c == ']' || c == '}')) --depth;
    if (!in_string && (c == '[' || c == '{') && ++depth > kMaxNesting) {
      throw Error("its safetensors header nests deeper than the limit of {}", kMaxNesting);
    }
  }
}

// The library's own conversion would turn 2.5 into 2.
Dims counts_in(const nlohmann::json& entry, const char* key) {
  const nlohmann::json& list = entry.at(key);
  const auto is_count = [](const nlohmann::json& number) {
    return number.is_number_unsigned() && number.get<uint64_t>() <= INT64_MAX;
  };
  if (!list.is_array() || !std::ranges::all_of(list, is_count)) {
    throw Error("in its safetensors header, '{}' is not a list of counts", key);
  }
  return list.get<Dims>();
}

DType type_in(const nlohmann::json& entry) {
  const auto name = entry.at("dtype").get<std::string>();
  static const std::map<std::string, DType> narrow = {
      {"F8_E4M3", DType::kFloat8E4M3Fn},       {"F8_E5M2", DType::kFloat8E5M2},
      {"F8_E4M3FNUZ", DType::kFloat8E4M3Fnuz}, {"F8_E5M2FNUZ", DType::kFloat8E5M2Fnuz},
      {"F8_E8M0", DType::kFloat8E8M0Fnu},      {"F4", DType::kFloat4E2M1Fn}};
  if (const auto found = narrow.find(name); found != narrow.end()) return found->second;
  try {
    return parse_dtype(name);
  } catch (const Error&) {
    throw Error("holds the type {}, which is not supported", shortened(name, 100));
  }
}

}  // namespace

bool looks_like_safetensors(std::string_view bytes) {
  return header_of(bytes).starts_with("{\"") && nlohmann::json::accept(header_of(bytes));
}

Tensor parse_safetensors(const std::shared_ptr<Storage>& bytes, const std::string& name) {
  const std::string_view text = header_of(bytes->text());
  if (!text.starts_with('{')) {
    throw Error("is not a whole safetensors file, with a header of at most {} bytes",
                kMaxHeaderBytes);
  }
  require_shallow(text);
  try {
    const nlohmann::json header = nlohmann::json::parse(text);
    std::vector<std::string> names;
    for (const auto& item : header.items()) {
      if (item.key() != "__metadata__") names.push_back(item.key());
    }
    const nlohmann::json& entry = header.at(choose_name(names, name));
    const Dims offsets = counts_in(entry, "data_offsets");
    const auto data = static_cast<int64_t>(kLengthBytes + text.size());
    if (offsets.size() != 2 || offsets[1] < offsets[0] || offsets[1] > bytes->size() - data) {
      throw Error("its offsets [{}] are no range within its {} bytes of data",
                  shortened(list_text(offsets), 100), bytes->size() - data);
    }
    return view_raw(bytes, data + offsets[0], offsets[1] - offsets[0],
                    {type_in(entry), counts_in(entry, "shape")});
  } catch (const nlohmann::json::exception& error) {
    throw Error("its safetensors header is malformed: {}", shortened(error.what(), 400));
  }
}

}  // namespace optest
