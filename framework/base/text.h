#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace optest {

std::string_view trim(std::string_view text);
std::string lowercase(std::string_view text);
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

// Quotes a word for a POSIX shell, if it needs it.
std::string shell_quote(std::string_view word);

// Escapes control characters other than newline, so that users' text can't drive a terminal,
// and bytes that are not UTF-8, which a protobuf string may not hold.
std::string printable(std::string_view text);

// The same on every machine and in every release: case names and seeds are built from it.
uint64_t stable_hash(std::string_view text);

}  // namespace optest
