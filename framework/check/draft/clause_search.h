#pragma once

#include <string>
#include <utility>
#include <vector>

#include "optest/runner/evaluate.h"

// Internal: finds the clauses that admit the lesser failures of one operator and type.

namespace optest {

struct DraftCases {
  const Case* plainest = nullptr;
  std::vector<const Case*> lesser;  // whose outputs are `imprecise` or `convention`
  std::vector<const Case*> wrong;   // which must stay so
};

struct DraftedClause {
  std::string text;
  std::vector<Result> mended;  // how its cases fail without it
};

struct DraftedClauses {
  std::vector<DraftedClause> clauses;
  std::vector<std::pair<const Case*, Result>> left;  // lesser failures that they don't admit
};

DraftedClauses search_clauses(const DraftCases& cases, Backend& backend, const RunOptions& options);

}  // namespace optest
