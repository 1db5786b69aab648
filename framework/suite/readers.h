#pragma once

#include <string_view>

#include "optest/suite/case.h"

// Internal: a reader for each kind of case file. Each adds cases and errors to the suite, and
// throws Error only where the whole file is unusable.

namespace optest {

// Ours, as protobuf text.
void read_case_file(const Path& path, std::string_view text, Suite& suite);

bool is_mlu_ops_case(std::string_view text);
void read_mlu_ops_case(const Path& path, std::string_view text, Suite& suite);

void read_pypto_table(const Path& path, std::string_view text, Suite& suite);

}  // namespace optest
