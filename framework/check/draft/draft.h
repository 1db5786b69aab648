#pragma once

#include <optional>
#include <string>
#include <vector>

#include "optest/runner/case_runner.h"
#include "optest/runner/result.h"

// Internal: `check --draft-contract`. docs/contracts.md has the method.

namespace optest {

// `held_to` is the run's --contract. Throws Error if writing `path` would destroy a file that is
// neither that contract nor an earlier draft.
void require_draftable(const Path& path, const std::optional<std::string>& held_to);

// Writes the run's contract, and after it the clauses that admit the lesser failures among
// `results`, which are those of the suite's cases. Returns a line that says what it wrote.
std::string draft_contract(const Path& path, const std::optional<std::string>& held_to,
                           const Suite& suite, const std::vector<Result>& results, Backend& backend,
                           const RunOptions& options);

}  // namespace optest
