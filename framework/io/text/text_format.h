#pragma once

#include <google/protobuf/message.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "optest/base/error.h"
#include "optest/io/file.h"
#include "optest/io/text/protobuf_versions.h"

// Internal: protobuf text, read so that every complaint has a file, a line and a field.

namespace optest {

inline constexpr uint32_t kInputFormatVersion = 1;
inline constexpr int kMaxNesting = 32;

// The field whose loose_name is that of `name`, or null.
const google::protobuf::FieldDescriptor* find_field_loosely(
    const google::protobuf::Descriptor& type, std::string_view name);

// A message of a parsed file, and where its fields stood.
class Place {
 public:
  using Tree = google::protobuf::TextFormat::ParseInfoTree;

  Place(std::string file, int first_line, int line, const Tree* tree,
        const google::protobuf::Descriptor* type)
      : file_(std::move(file)), first_line_(first_line), line_(line), tree_(tree), type_(type) {}

  int line() const { return line_; }
  Place child(const std::string& field, int index = 0) const;

  // An Error that reads "FILE:LINE: FIELD: PROBLEM".
  [[noreturn]] void fail(const std::string& field, int index, std::string_view problem) const;

  // Returns read(), and blames any Error of it on the field.
  template <class Read>
  auto at(const std::string& field, int index, Read read) const {
    try {
      return read();
    } catch (const Error& error) {
      fail(field, index, error.what());
    }
  }

  // Throws if the file was written for a later release.
  void require_known_version(uint32_t version) const;

 private:
  int line_of(const std::string& field, int index) const;

  std::string file_;
  int first_line_;
  int line_;
  const Tree* tree_;
  const google::protobuf::Descriptor* type_;
};

// Lines and columns count from 0.
class FirstError : public ParseErrorSink {
 public:
  void take(int at_line, int at_column, std::string_view text) override {
    if (!message.empty()) return;
    line = std::max(at_line, 0);
    column = std::max(at_column, 0);
    message = text;
  }

  int line = 0;
  int column = 0;
  std::string message;
};

struct TextPiece {
  std::string_view text;
  int first_line = 1;
};

// Throws Error, which suggests the nearest name for an unknown field. `tree` backs the result.
Place parse_text(const TextPiece& piece, const std::string& file,
                 google::protobuf::Message& message, Place::Tree& tree,
                 bool allow_unknown_fields = false);

// Cuts after each top-level block, so that a mistake in one spoils no other.
std::vector<TextPiece> split_blocks(std::string_view text);

// In quotes. Unlike double_quote, it keeps bytes that are not UTF-8, as a file name may have.
std::string text_format_literal(const std::string& bytes);

// A file of protobuf text or JSON, as TopLevelFields::as_text_format gives it.
std::string read_as_text_format(const Path& path, const google::protobuf::Descriptor& schema);

}  // namespace optest
