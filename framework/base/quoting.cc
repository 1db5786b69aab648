#include "optest/base/quoting.h"

#include <fmt/format.h>
#include <utf8.h>

#include <algorithm>
#include <nlohmann/json.hpp>

namespace optest {
namespace {

std::string escaped(char byte) {
  return fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
}

// For text that is valid UTF-8. The C1 controls, U+0080 to U+009F, drive terminals too.
void append_without_controls(std::string_view text, std::string& safe) {
  for (const char* next = text.begin(); next != text.end();) {
    const char* const start = next;
    const char32_t code = utf8::unchecked::next(next);
    if (code == '\n' || (code >= 0x20 && code < 0x7F) || code >= 0xA0) {
      safe.append(start, next);
    } else {
      for (const char byte : std::string_view(start, next)) safe += escaped(byte);
    }
  }
}

}  // namespace

bool is_name_character(char c) {
  return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

std::string double_quote(std::string_view text) {
  return nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

std::string shortened(std::string_view text, size_t most) {
  if (text.size() <= most) return std::string(text);
  return fmt::format("{} ... {}", text.substr(0, most / 2), text.substr(text.size() - most / 2));
}

std::string shell_quote(std::string_view word) {
  constexpr std::string_view kSafe =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+=/.,:@%";
  if (!word.empty() && word.find_first_not_of(kSafe) == std::string_view::npos) {
    return std::string(word);
  }
  std::string quoted = "'";
  for (const char c : word) quoted += c == '\'' ? std::string("'\\''") : std::string(1, c);
  return quoted + "'";
}

std::string printable(std::string_view text) {
  // Every case's name and message come this way, and nearly all are plain ASCII.
  if (std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; })) {
    return std::string(text);
  }
  std::string safe;
  while (!text.empty()) {
    const size_t valid = utf8::find_invalid(text.begin(), text.end()) - text.begin();
    append_without_controls(text.substr(0, valid), safe);
    if (valid < text.size()) safe += escaped(text[valid]);
    text.remove_prefix(std::min(valid + 1, text.size()));
  }
  return safe;
}

}  // namespace optest
