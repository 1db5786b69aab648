#pragma once

#include <google/protobuf/descriptor.h>

#include <string>
#include <string_view>

namespace optest {

// Internal: rewrites a JSON object as protobuf text with every token on its original line.
// Protobuf's own JSON parser gives no line for a mistake, and takes no single value for a list.
// `schema` says how fields are spelt and which hold numbers; what it lacks is passed on as it is.
std::string json_to_text_format(std::string_view json, const std::string& file,
                                const google::protobuf::Descriptor& schema);

}  // namespace optest
