#pragma once

#include <string>
#include <string_view>

namespace optest {

// Internal: rewrites a JSON object as protobuf text with every token on its original line.
// Protobuf's own JSON parser gives no line for a mistake, and takes no single value for a list.
std::string json_to_text_format(std::string_view json, const std::string& file);

}  // namespace optest
