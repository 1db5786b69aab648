#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

#include "optest/io/file.h"

namespace google::protobuf {
class Descriptor;
}

namespace optest {

// Several kinds of file share the extensions of case files, and often their folders.
enum class TextKind : uint8_t { kCases, kMluOps, kContract, kChip, kReport, kManifest, kTrace };

// Internal: what a file of protobuf text or JSON is, told from its top-level fields alone. A file
// that is nothing else counts as our cases, so that its mistakes are reported.
class Outline {
 public:
  // `text` must outlive this.
  Outline(Path path, std::string_view text);

  TextKind kind() const;

  // JSON is rewritten token for token, each on the line that it was on. Throws Error for a file
  // that is empty, is beyond a limit or is from a later release.
  std::string as_text_format() const;

 private:
  struct Field {
    int line = 0;
    std::string_view value;  // its first token
  };

  bool has_only_fields_of(const google::protobuf::Descriptor& type) const;
  void require_readable_version() const;

  Path path_;
  std::string_view text_;
  bool json_;
  std::map<std::string, Field> fields_;  // by loose_name
  int64_t messages_ = 0;
};

}  // namespace optest
