#pragma once

#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "optest/problem/draw_patterns.h"
#include "optest/suite/call_recipe.h"

// Internal: the worker that runs a user's `inputs` and reference. Each message has a `task`:
//
//   sizes    the sizes for a `dtype`, and the problem's own points
//   survey   runs a call of that `dtype` and those `sizes` plainly, within a `budget` of work, and
//            lists its draws and tensors. The status may be "rejected" or "over_budget"
//   make     runs it with our draws, and traces it. For each draw it replies with the status
//            "draw", and is sent the `values`. The last reply describes the tensors
//   fetch    copies those into the arena: the inputs, and then each output's arrays

namespace optest {

class Session;
struct TracedCall;

// A parameter of `inputs`.
struct SizeSpec {
  std::string name;
  std::string usual;
  std::vector<std::string> allowed;  // if empty, any integer from 1 up

  bool is_free() const { return allowed.empty(); }
};

struct ProblemOutline {
  std::string name;
  DTypes dtypes;
  bool only_dtypes = false;  // whether no other may be asked for
  bool kernel_may_fix_sizes = false;
  std::vector<std::string> notes;
  std::vector<std::string> files;
};

// What a call at some sizes is like.
struct CallSurvey {
  enum class Status : uint8_t { kAccepted, kRejected, kOverBudget };
  struct Draw {
    std::string name;
    DrawKind kind;
  };
  struct Argument {
    std::string name;
    Dims shape;
    bool fixed = false;       // its layout can't be changed, as that of complex numbers
    bool repeatable = false;  // it stays valid if its first row takes the place of the others
  };

  Status status = Status::kAccepted;
  std::string rejection;  // who raised what, and where
  double work = 0;        // if it is over the budget, that budget
  std::vector<Draw> draws;
  std::vector<Argument> arguments;

  bool accepted() const { return status == Status::kAccepted; }
};

// The work of the largest call whose tracing fits in memory.
double most_work();

class ReferenceWorker : public CallMaker {
 public:
  explicit ReferenceWorker(std::unique_ptr<Session> session);
  ReferenceWorker(const ReferenceWorker&) = delete;
  ReferenceWorker& operator=(const ReferenceWorker&) = delete;
  ~ReferenceWorker() override;

  const ProblemOutline& outline() const { return outline_; }
  std::vector<SizeSpec>& sizes(DType dtype) { return typed(dtype).sizes; }
  // The problem's own points, with every size.
  std::vector<NamedTexts>& given(DType dtype) { return typed(dtype).given; }

  // Throws Error if no call can be made, whatever its sizes.
  CallSurvey survey(DType dtype, const NamedTexts& sizes, double budget);
  MadeCase make(const Case& test, uint64_t seed, const Contract& contract) override;

  // The arguments in which a call so far had elements that the reference never uses.
  const std::set<std::string>& with_dead_elements() const { return with_dead_elements_; }

 private:
  struct Typed {
    std::vector<SizeSpec> sizes;
    std::vector<NamedTexts> given;
  };

  Typed& typed(DType dtype);
  std::shared_ptr<const TracedCall> trace(const CallRecipe& recipe, uint64_t seed,
                                          const std::string& contract);
  // Why a kernel that raises on this call has only refused it; or empty, if that is a failure.
  std::string excuse_for_raising(const CallRecipe& recipe);

  std::unique_ptr<Session> session_;
  ProblemOutline outline_;
  std::map<DType, Typed> typed_;
  std::map<std::pair<DType, NamedTexts>, CallSurvey> surveys_;
  // Cases that differ in their layouts alone follow one another, and share this.
  std::string last_key_;
  std::shared_ptr<const TracedCall> last_;
  std::set<std::string> with_dead_elements_;
};

// An operator that has only a name, for the cases to point to.
Operator problem_operator(const std::shared_ptr<ReferenceWorker>& worker);

}  // namespace optest
