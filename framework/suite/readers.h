#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "optest/suite/case.h"

// Internal: a reader for each kind of case file. Each adds cases and errors to the suite, and
// throws Error only where the whole file is unusable.

namespace optest {

// Any of the kinds below. For another of optest's files, such as a contract, it adds nothing and
// returns what that is.
std::optional<std::string> read_cases(const Path& path, std::string_view text, Suite& suite);

// Ours, as protobuf text.
void read_case_file(const Path& path, std::string_view text, Suite& suite);

void read_mlu_ops_case(const Path& path, std::string_view text, Suite& suite);
// False, with nothing added, for a .pb file of another kind.
bool read_binary_mlu_ops_case(const Path& path, std::string_view bytes, Suite& suite);

bool is_report_table(std::string_view text);
void read_pypto_table(const Path& path, std::string_view text, Suite& suite);
void read_pypto_json(const Path& path, std::string_view text, Suite& suite);

// Throws Error if `path` would bring a run to more than kMaxCases.
void require_room(const Path& path, size_t cases);

// Throws Error for far more inputs than any operator takes. A few too many make a case, which may
// expect to be refused.
void require_few_inputs(size_t count);

}  // namespace optest
