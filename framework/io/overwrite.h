#pragma once

#include <functional>
#include <string_view>

#include "optest/io/file.h"

namespace optest {

// Internal: keeps a mistyped path from destroying a user's file. Throws Error if there is a file at
// `path` that is not empty and that `is_that_kind` rejects. `kind` is such as "a report".
void require_absent_or(std::string_view kind, const Path& path,
                       const std::function<bool(std::string_view bytes)>& is_that_kind);

}  // namespace optest
