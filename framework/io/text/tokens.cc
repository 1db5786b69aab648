#include "optest/io/text/tokens.h"

#include <algorithm>

#include "optest/base/quoting.h"
#include "optest/base/text.h"

namespace optest {

std::string_view first_token(std::string_view text) {
  const char first = text[0];
  if (first == '#' || text.starts_with("//")) return text.substr(0, text.find('\n'));
  if (text.starts_with("/*")) return text.substr(0, std::min(text.find("*/", 2), text.size()) + 2);
  size_t end = 1;
  if (first == '"' || first == '\'') {
    // A literal that lacks its closing quote ends with its line.
    while (end < text.size() && text[end] != first && text[end] != '\n') {
      end += text[end] == '\\' ? 2 : 1;
    }
    return text.substr(0, end < text.size() && text[end] == first ? end + 1 : end);
  }
  while (is_name_character(first) && end < text.size() &&
         (is_name_character(text[end]) || text[end] == '.')) {
    ++end;
  }
  return text.substr(0, end);
}

bool is_blank_or_comment(std::string_view token) {
  return token[0] == ' ' || token[0] == '\t' || token[0] == '\n' || token[0] == '#' ||
         token.starts_with("//") || token.starts_with("/*");
}

std::string_view first_real_token(std::string_view text) {
  while (!text.empty()) {
    const std::string_view token = first_token(text);
    if (!is_blank_or_comment(token)) return token;
    text.remove_prefix(token.size());
  }
  return {};
}

std::string loose_name(std::string_view name) {
  std::string loose = lowercase(name);
  std::erase_if(loose, [](char c) { return c == '_' || !is_name_character(c); });
  return loose;
}

}  // namespace optest
