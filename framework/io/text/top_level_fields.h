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

// Internal: the top-level fields of a file of protobuf text or JSON, found without parsing it.
class TopLevelFields {
 public:
  // `text` must outlive this.
  TopLevelFields(Path path, std::string_view text);

  // `name` is a loose_name.
  bool has_field(const std::string& name) const { return fields_.contains(name); }
  bool has_only_fields_of(const google::protobuf::Descriptor& type) const;

  // JSON is rewritten token for token, each on the line that it was on. Throws Error for a file
  // that is empty, is beyond a limit or is from a later release.
  std::string as_text_format(const google::protobuf::Descriptor& schema) const;

 private:
  struct Field {
    size_t offset = 0;
    std::string_view value;  // its first token
  };

  void require_readable_version(const google::protobuf::Descriptor& schema) const;

  Path path_;
  std::string_view text_;
  bool json_;
  std::map<std::string, Field> fields_;  // by loose_name
  int64_t messages_ = 0;
};

}  // namespace optest
