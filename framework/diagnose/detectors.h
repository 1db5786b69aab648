#pragma once

#include <optional>

#include "optest/diagnose/finding.h"
#include "optest/diagnose/survey.h"

// Internal: each looks for one kind of pattern, and finds nothing where chance could explain it.

namespace optest {

using MaybeFinding = std::optional<Finding>;

// Which inputs the wrong outputs of an elementwise operator have.
MaybeFinding find_by_input(const Survey& survey);
// Where the wrong outputs lie.
MaybeFinding find_by_place(const Survey& survey);
// The sign of zero, or a direction of rounding.
MaybeFinding find_rounding(const Survey& survey);
// Another call for which the output is right: other attributes, or an input with a term left out.
MaybeFinding find_other_call(const Survey& survey);
// Right values in wrong places.
MaybeFinding find_displacement(const Survey& survey);
// How the wrong values relate to the right ones.
MaybeFinding find_by_value(const Survey& survey);
// A device rule under which the whole output is right. `seen` has what the others found.
MaybeFinding find_device_rule(const Survey& survey, const Findings& seen);
// Factors that are cut to TF32, and not rounded, shrink a long sum of products by a steady share.
bool may_be_cut_to_tf32(const Survey& survey);
// The contract line that declares `clause` for this operator and type alone.
std::string device_line(const Signature& signature, std::string_view clause);

}  // namespace optest
