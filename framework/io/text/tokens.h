#pragma once

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>

#include <cstdint>
#include <string>
#include <string_view>

#include "optest/io/text/protobuf_versions.h"

// Internal: the tokens of protobuf text or JSON, for looking through a file that may be malformed.
// The real parsers say what is wrong with it.

namespace optest {

// They differ only in their comments: # in protobuf text, and C++'s in JSON.
enum class Syntax : uint8_t { kTextFormat, kJson };

// Turns the lines and columns that protobuf reports, which count from 0, into offsets in a text.
class OffsetFinder {
 public:
  explicit OffsetFinder(std::string_view text) : text_(text) {}

  // Positions must be asked for in order.
  size_t find(int line, int column);

 private:
  std::string_view text_;
  size_t offset_ = 0;
  int line_ = 0;
  int64_t column_ = 0;
};

// Protobuf's tokenizer, with each token as a view into the text. It skips blanks and comments.
class TokenReader {
 public:
  TokenReader(std::string_view text, Syntax syntax);

  // Both are empty at the end of the text.
  std::string_view next();
  std::string_view peek() const { return upcoming_; }

  size_t offset_of(std::string_view token) const { return token.data() - text_.data(); }

 private:
  struct IgnoreErrors : ParseErrorSink {
    void take(int /*line*/, int /*column*/, std::string_view /*message*/) override {}
  };

  std::string_view text_;
  OffsetFinder offsets_;
  google::protobuf::io::ArrayInputStream stream_;
  IgnoreErrors errors_;
  google::protobuf::io::Tokenizer tokenizer_;
  std::string_view upcoming_;
};

// What is left of a name without its letter case and its punctuation, so that keepDim, keep_dim
// and "Keep Dim" are one.
std::string loose_name(std::string_view name);

}  // namespace optest
