#include "optest/io/reading.h"

#include <iconv.h>

#include <bit>
#include <cstdint>
#include <utility>

namespace optest {
namespace {

std::string from_utf16(std::string text, const char* encoding) {
  std::string converted(2 * text.size(), '\0');
  char* in = text.data();
  char* out = converted.data();
  size_t in_left = text.size();
  size_t out_left = converted.size();
  iconv_t converter = iconv_open("UTF-8", encoding);
  if (std::bit_cast<intptr_t>(converter) == -1) {
    throw Error("is {}, which this system can't convert; save it as UTF-8", encoding);
  }
  const size_t result = iconv(converter, &in, &in_left, &out, &out_left);
  iconv_close(converter);
  if (result == SIZE_MAX) throw Error("is not text in UTF-8 or UTF-16");
  converted.resize(converted.size() - out_left);
  return converted;
}

}  // namespace

std::string decode_text(std::string_view bytes) {
  std::string text(bytes);
  // Without a mark, UTF-16 shows by the zero half of its first character.
  if (text.size() >= 2 && (text.starts_with("\xFF\xFE") || text[1] == '\0')) {
    text = from_utf16(std::move(text), "UTF-16LE");
  } else if (text.size() >= 2 && (text.starts_with("\xFE\xFF") || text[0] == '\0')) {
    text = from_utf16(std::move(text), "UTF-16BE");
  }
  if (text.starts_with("\xEF\xBB\xBF")) text.erase(0, 3);
  size_t kept = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text[i] != '\r') {
      text[kept++] = text[i];
    } else if (text[i + 1] != '\n') {
      text[kept++] = '\n';
    }
  }
  text.resize(kept);
  return text;
}

}  // namespace optest
