#pragma once

#include <string>
#include <string_view>

// For putting users' words into files and messages.

namespace optest {

// An ASCII letter, a digit or an underscore, whatever the locale: what needs no quotes.
bool is_name_character(char c);

// As a string literal of JSON and of protobuf's text format alike.
std::string double_quote(std::string_view text);

// Leaves out the middle of a text that is longer than `most` bytes.
std::string shortened(std::string_view text, size_t most);

// Quotes a word for a POSIX shell, if it needs it.
std::string shell_quote(std::string_view word);

// Escapes control characters other than newline, so that users' text can't drive a terminal,
// and bytes that are not UTF-8, which a protobuf string may not hold.
std::string printable(std::string_view text);

}  // namespace optest
