#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "optest/backend/session.h"
#include "optest/suite/call_recipe.h"
#include "optest/traced/traced_output.h"

namespace optest {

// Internal: one call's tensors, and what tracing the reference gave for them.
struct TracedCall {
  struct Input {
    std::string name;
    Tensor values;
    Dims strides;  // as `inputs` returned it
  };
  struct Output {
    std::string name;
    TracedOutput traced;
    std::optional<size_t> writes;
    bool optional = false;
  };

  std::vector<Input> inputs;
  std::vector<Output> outputs;
  std::vector<std::string> notes;
  std::string description;  // see MadeCall
};

// The `outputs` and `notes` of a worker's message. `tensor_for` is given each array's entry in
// turn.
TracedCall traced_outputs_from(const Json& message,
                               const std::function<Tensor(const Json&)>& tensor_for);

// For an entry with a `dtype` and a `shape`.
Tensor allocate_described(Session& session, const Json& entry);
// Has the worker fill them, by the task `fetch`. Throws Error.
void fetch_tensors(Session& session, const std::vector<Tensor>& tensors);

// The call with the recipe's type and layouts, as a case that the runner can take.
MadeCase made_case(const Case& test, const CallRecipe& recipe,
                   const std::shared_ptr<const TracedCall>& call, std::string description);

}  // namespace optest
