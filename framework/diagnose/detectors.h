#pragma once

#include "optest/diagnose/finding.h"
#include "optest/diagnose/survey.h"

// Internal: each looks for one kind of pattern, and finds nothing where chance could explain it.

namespace optest {

// Which inputs the wrong outputs of an elementwise operator have.
Findings find_by_input(const Survey& survey);
// Where the wrong outputs lie.
Findings find_by_place(const Survey& survey);
// How the wrong outputs relate to the right ones.
Findings find_by_value(const Survey& survey);
// Rules under which the output would be right. `seen` has what the others found.
Findings find_device_rules(const Survey& survey, const Tensor& output, const Contract& contract,
                           const Findings& seen);

}  // namespace optest
