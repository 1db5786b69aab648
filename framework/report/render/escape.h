#pragma once

#include <string>
#include <string_view>

// Internal: users' text, made to stay text in each format. All of these spell out control
// characters, as `printable` does.

namespace optest {

// For element content and quoted attributes, in HTML too.
std::string xml_text(std::string_view text);

// On one line, so that it also fits a table's cell.
std::string markdown_text(std::string_view text);

// Quoted where need be. What a spreadsheet would take for a formula gains an apostrophe.
std::string csv_cell(std::string_view text);

// With its quotes, and safe inside a <script> element.
std::string script_string(std::string_view text);

}  // namespace optest
