#include "optest/report/devices.h"

#include <fmt/core.h>

#include <set>

#include "optest/base/quoting.h"
#include "optest/base/text.h"

namespace optest {
namespace {

using Texts = google::protobuf::RepeatedPtrField<std::string>;

std::vector<std::string> missing_from(const Texts& known, const Texts& texts) {
  const std::set<std::string> present(known.begin(), known.end());
  std::vector<std::string> missing;
  for (const std::string& text : texts) {
    if (!present.contains(text)) missing.push_back(text);
  }
  return missing;
}

// The libraries and settings that `a` has and `b` has not.
std::string only_in(const pb::Device& a, const pb::Device& b) {
  std::vector<std::string> texts = missing_from(b.libraries(), a.libraries());
  for (std::string& text : missing_from(b.settings(), a.settings())) {
    texts.push_back(std::move(text));
  }
  return join(texts, ", ");
}

}  // namespace

void record_device(const DeviceFacts& facts, pb::Run& run) {
  if (facts.name.empty() && facts.libraries.empty() && facts.settings.empty()) return;
  pb::Device& device = *run.mutable_device();
  device.Clear();
  device.set_name(printable(facts.name));
  for (const std::string& library : facts.libraries) device.add_libraries(printable(library));
  for (const std::string& setting : facts.settings) device.add_settings(printable(setting));
}

bool are_unlike(const pb::Device& a, const pb::Device& b) {
  return !a.name().empty() && !b.name().empty() && a.name() != b.name();
}

std::string software_change(const pb::Device& before, const pb::Device& now) {
  const std::string gone = only_in(before, now);
  const std::string come = only_in(now, before);
  return gone.empty() || come.empty() ? "" : fmt::format("{} -> {}", gone, come);
}

void merge_device(const pb::Device& shard, pb::Device& whole) {
  std::set<std::string> names = {shard.name()};
  for (const std::string& name : split(whole.name(), ';')) names.emplace(trim(name));
  names.erase("");
  whole.set_name(join({names.begin(), names.end()}, "; "));
  for (const std::string& text : missing_from(whole.libraries(), shard.libraries())) {
    whole.add_libraries(text);
  }
  for (const std::string& text : missing_from(whole.settings(), shard.settings())) {
    whole.add_settings(text);
  }
}

std::string without_device_indices(std::string text) {
  constexpr std::string_view kKind = "torch:";
  for (size_t at = text.find(kKind); at != std::string::npos; at = text.find(kKind, at + 1)) {
    const size_t colon = text.find_first_of(": ", at + kKind.size());
    const bool starts_word = at == 0 || text[at - 1] == ' ';
    if (!starts_word || colon == std::string::npos || text[colon] != ':') continue;
    text.erase(colon, text.find(' ', colon) - colon);
  }
  return text;
}

}  // namespace optest
