#pragma once

#include <string>

#include "optest/io/text/text_format.h"

namespace optest {

// Internal: "FILE:LINE: PROBLEM", in terms of what people typed or pasted. It goes by where the
// parser stopped and never by the parser's wording, which differs between releases of protobuf.
std::string explain_parse_error(const FirstError& error, const TextPiece& piece,
                                const std::string& file, const google::protobuf::Descriptor& schema,
                                bool allow_unknown_fields);

}  // namespace optest
