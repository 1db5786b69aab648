#include "plugin_device.h"

#include <algorithm>
#include <cstring>

#include "optest/base/error.h"
#include "optest/base/text.h"

namespace optest {
namespace {

// An earlier plugin's structure ends before these fields.
bool knows_devices(const OptestPlugin& plugin) { return plugin.version >= 3; }

std::string text_in(std::span<const char> field) {
  return {field.data(), strnlen(field.data(), field.size())};
}

Json list_in(std::span<const char> field) {
  Json list = Json::array();
  for (const std::string& entry : split(text_in(field), ';')) {
    if (!trim(entry).empty()) list.push_back(trim(entry));
  }
  return list;
}

}  // namespace

int choose_device(const OptestPlugin& plugin, const Json& greeting) {
  const int asked = greeting.at("device");
  if (!knows_devices(plugin) || plugin.device_count == nullptr) return std::max(asked, 0);
  const int count = plugin.device_count();
  const std::string library = greeting.at("library");
  if (count < 1) throw Error("{}: finds no device", library);
  if (asked >= count) throw Error("--device {}: {} finds only {}, from 0", asked, library, count);
  return asked >= 0 ? asked : std::max(greeting.at("local_rank").get<int>(), 0) % count;
}

Json describe_device(const OptestPlugin& plugin, int device) {
  OptestDevice description{};
  if (knows_devices(plugin) && plugin.describe_device != nullptr) {
    plugin.describe_device(device, &description);
  }
  return {{"name", text_in(description.name)},
          {"libraries", list_in(description.libraries)},
          {"settings", list_in(description.settings)}};
}

std::optional<std::string> device_fault(const OptestPlugin& plugin, int device) {
  if (!knows_devices(plugin) || plugin.device_fault == nullptr) return std::nullopt;
  const char* why = plugin.device_fault(device);
  return why != nullptr ? std::optional<std::string>(why) : std::nullopt;
}

}  // namespace optest
