#include "optest/io/reading.h"
#include "optest/base/quoting.h"
#include "optest/base/text.h"

#include <iconv.h>

#include <algorithm>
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
  // UTF-16 without a byte order mark is told by its first character, which is ASCII and so has a
  // zero byte. ICU's detector can't replace this: it takes such a file for windows-1252 if it
  // starts with a comment in Chinese.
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

void require_known_version(int64_t version, int64_t newest) {
  if (version <= newest) return;
  throw Error("format version {} is from a later release; this one reads up to {}", version,
              newest);
}

DType opaque_pair_type(const std::optional<DType>& hint, std::string& note) {
  if (hint && size_of(*hint) == 2) return *hint;
  note = "its elements are two opaque bytes each, assumed to be bfloat16; --dtype says otherwise";
  return DType::kBFloat16;
}

void refuse_pickle(const std::string& file_name) {
  const std::string program = fmt::format(
      "import sys, torch, safetensors.torch as s; s.save_file({}, {})",
      R"({"x": torch.load(sys.argv[1], weights_only=True).contiguous()})", R"("x.safetensors")");
  throw Error("is a pickle, which can run code and is never opened. Convert it: python -c {} {}",
              shell_quote(program), shell_quote(file_name));
}

PtFileReader& pt_file_reader() {
  static PtFileReader reader;
  return reader;
}

std::string choose_name(const std::vector<std::string>& names, const std::string& wanted) {
  if (names.empty()) throw Error("holds no tensor");
  if (wanted.empty() && names.size() == 1) return names.front();
  if (wanted.empty()) {
    throw Error("holds several tensors; add :NAME, one of {}", shortened(join(names, ", "), 2000));
  }
  if (std::ranges::count(names, wanted) == 0) {
    throw Error("{}", unknown_name("tensor", wanted, names));
  }
  return wanted;
}

}  // namespace optest
