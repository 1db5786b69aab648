#pragma once

#include <vector>

#include "optest/check/edits.h"
#include "optest/check/triage/rerunner.h"
#include "optest/diagnose/finding.h"

// Internal: finds what a failure depends on, by taking things away from its case. What can go is
// left out; what can't is a cause, and the passing case without it is the evidence.

namespace optest {

struct Investigation {
  Case subject;  // as plain as it can be and still fail, with stored data
  Findings findings;
  // Makes a case pass if this cause is all that is wrong with it. May be unset.
  Edit cure;
  Finding cured{};           // that cause
  std::vector<Case> before;  // what must run first, where the kernel keeps state
  bool repeatable = true;
};

// The rerunner follows this failure. `plain` is the plainest case of that operator and type.
// `earlier` are those that ran before `failed`, if its history is to be looked into. `seen` is what
// its own run showed.
Investigation investigate(Rerunner& rerunner, const Case& failed, const Findings& seen,
                          const Case& plain, const std::vector<const Case*>* earlier);

// These are its steps. Each adds to `found`.

// Whether the failure follows from the case alone, so that experiments on it mean something.
bool examine_state(Rerunner& rerunner, Investigation& found,
                   const std::vector<const Case*>* earlier);
void examine_shape(Rerunner& rerunner, Investigation& found);

// Records a cause that `cure` takes away. Only the highest-ranking cause's cure is kept.
void add_cause(Investigation& found, Finding finding, Edit cure);

// The summary of a failure that needs this case's data.
std::string only_on_data(const Case& test);

}  // namespace optest
