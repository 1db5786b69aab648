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

}  // namespace optest
