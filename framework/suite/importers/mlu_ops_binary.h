#pragma once

#include <optional>
#include <string_view>

#include "mlu_ops.pb.h"

namespace optest {

// Internal: what the text form of a binary mlu-ops case would parse to, or nothing for a file of
// another kind. Throws Error for a case that is damaged.
std::optional<pb::mlu::Node> parse_binary_mlu_ops_case(std::string_view bytes);

}  // namespace optest
