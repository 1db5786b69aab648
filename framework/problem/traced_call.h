#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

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

// The call with the layouts of `test`'s recipe, as a case that the runner can take.
MadeCase made_case(const Case& test, const std::shared_ptr<const TracedCall>& call,
                   std::string description);

}  // namespace optest
