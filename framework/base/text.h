#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace optest {

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
std::string first_line(std::string_view text);
// Starts a new line, and puts the margin before each line of the text.
std::string indented(std::string_view text, std::string_view margin = "  ");
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// Splits at each separator that is outside brackets, and trims the parts. Blank text has none.
std::vector<std::string> split(std::string_view text, char separator);

// These read the whole text or throw Error. None depends on the locale.
int64_t parse_int(std::string_view text);
uint64_t parse_uint(std::string_view text);  // decimal, or hexadecimal after 0x
double parse_double(std::string_view text);  // also nan and inf
bool parse_bool(std::string_view text);

// "unknown WHAT 'NAME'", then the nearest of `known` if one is near, or else all of them.
std::string unknown_name(std::string_view what, std::string_view name,
                         const std::vector<std::string>& known);

// `*` matches any run of characters, slashes included, and `?` any one.
bool glob_matches(std::string_view pattern, std::string_view text);

// The same on every machine and in every release: case names and seeds are built from it.
uint64_t stable_hash(std::string_view text);

}  // namespace optest
