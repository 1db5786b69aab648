#pragma once

#include <string>
#include <string_view>

// Internal: just enough of the syntax of protobuf text and of JSON to find one's way in a file
// that may be malformed. The real parsers say what is wrong with it.

namespace optest {

// A string literal, a comment, a word or number, or else one character. `text` is not empty.
std::string_view first_token(std::string_view text);

bool is_blank_or_comment(std::string_view token);

// The first token that is neither; empty if there is none.
std::string_view first_real_token(std::string_view text);

// What is left of a name without its letter case and its punctuation, so that keepDim, keep_dim
// and "Keep Dim" are one.
std::string loose_name(std::string_view name);

}  // namespace optest
