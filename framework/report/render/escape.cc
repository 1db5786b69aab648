#include "optest/report/render/escape.h"

#include <cctype>

#include "optest/base/quoting.h"
#include "optest/base/text.h"

namespace optest {
namespace {

bool is_among(char c, std::string_view characters) {
  return characters.find(c) != std::string_view::npos;
}

bool is_alphanumeric(char c) { return std::isalnum(static_cast<unsigned char>(c)) != 0; }

const char* entity_of(char c) {
  switch (c) {
    case '<':
      return "&lt;";
    case '>':
      return "&gt;";
    case '&':
      return "&amp;";
    default:
      return nullptr;
  }
}

}  // namespace

std::string xml_text(std::string_view text) {
  const std::string safe = printable(text);
  std::string out;
  for (std::string_view rest = safe; !rest.empty(); rest.remove_prefix(1)) {
    const char c = rest.front();
    if (const char* entity = entity_of(c)) {
      out += entity;
    } else if (c == '"') {
      out += "&quot;";
    } else if (rest.starts_with("\xEF\xBF\xBE") || rest.starts_with("\xEF\xBF\xBF")) {
      out += "\xEF\xBF\xBD";  // These two are UTF-8, but not XML.
      rest.remove_prefix(2);
    } else {
      out += c;
    }
  }
  return out;
}

std::string markdown_text(std::string_view text) {
  // An empty comment shows as nothing, and ends what would be taken for a link or a mention.
  constexpr const char* kBreak = "<!-- -->";
  const std::string safe = printable(text);
  std::string out;
  for (size_t i = 0; i < safe.size(); ++i) {
    const char c = safe[i];
    const char next = safe[i + 1];
    const bool inside_word = i > 0 && is_alphanumeric(safe[i - 1]) && is_alphanumeric(next);
    if (const char* entity = entity_of(c)) {
      out += entity;
      continue;
    }
    if (is_among(c, "\\`*[]|~$") || (c == '_' && !inside_word)) out += '\\';
    if (c == '.' && i >= 3 && lowercase(safe.substr(i - 3, 3)) == "www") out += kBreak;
    out += c == '\n' ? ' ' : c;
    const bool counts_inputs = inside_word && std::isdigit(static_cast<unsigned char>(next)) != 0;
    if ((c == '@' && !counts_inputs) || c == '#' || (c == ':' && next == '/')) out += kBreak;
  }
  return out;
}

std::string csv_cell(std::string_view text) {
  const size_t first = text.find_first_not_of(" \n");
  std::string safe(first != std::string_view::npos && is_among(text[first], "=+-@") ? 1 : 0, '\'');
  safe += printable(text);
  if (safe.find_first_of(",;\"\n") == std::string::npos) return safe;
  std::string out = "\"";
  for (const char c : safe) out.append(c == '"' ? 2 : 1, c);
  return out + '"';
}

std::string script_string(std::string_view text) {
  std::string out;
  for (const char c : double_quote(printable(text))) {
    if (c == '<') {
      out += "\\u003c";  // "</script>" would end the element, even inside a string
    } else {
      out += c;
    }
  }
  return out;
}

}  // namespace optest
