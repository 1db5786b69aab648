#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "optest/backend/python_host.h"
#include "optest/problem/choose_recipes.h"
#include "optest/runner/case_runner.h"

// Internal: a user's PyTorch problem as a source of cases, and what is said of them afterwards.

namespace optest {

struct ProblemRequest {
  DTypes dtypes;  // if empty, those of the problem's own that its reference takes
  std::map<std::string, std::vector<std::string>> held;  // the only values of these sizes
  RecipeChoice choice;
  bool fail_fast = false;  // then a kernel that fails its plainest case needs no others
};

class ProblemSuite {
 public:
  // Throws Error if the problem can't be loaded.
  explicit ProblemSuite(const PythonHost& host);

  // Runs a few calls on the kernel, to learn which sizes it takes. Throws Error.
  Suite generate(const ProblemRequest& request, Backend& backend, const RunOptions& options);
  // From a case's name, whether or not `generate` would choose it. Throws Error.
  Case named(const std::string& name);

  // The lines that say what a run covered, and its notes.
  std::vector<std::string> remarks(const pb::Report& report) const;
  const std::vector<pb::Dropped>& dropped() const { return dropped_; }

  ReferenceWorker& worker() { return *worker_; }
  const Operator& op() const { return op_; }

 private:
  // For each type: the sizes, data and layouts of the cases that were judged.
  std::vector<std::string> coverage_lines(const pb::Report& report) const;
  // Of the problem, of the choice of cases, and those that the results hold.
  std::vector<std::string> note_lines(const pb::Report& report) const;
  DTypes types_for(const ProblemRequest& request) const;
  void hold_sizes(DType dtype, const ProblemRequest& request);
  void add_cases(DType dtype, const ProblemRequest& request, const TryCase& try_case, Suite& suite);

  std::shared_ptr<ReferenceWorker> worker_;
  Operator op_;
  std::vector<std::string> notes_;
  std::vector<pb::Dropped> dropped_;
};

// Of a case that ProblemSuite made.
CallRecipe recipe_named(const std::string& op, std::string_view case_name);

}  // namespace optest
