#pragma once

#include <string>
#include <vector>

#include "report.pb.h"

// Internal: the contract lines that a whole run suggests. One case can't tell whether its kernel is
// wrong elsewhere, so advice is given only once every case has run.

namespace optest {

// Clears the remedies of each operator and type that has a `wrong` failure. Its lesser failures may
// be the same bug, which no contract should admit.
void withhold_advice_from_wrong_kernels(pb::Report& report);

// Each remedy once, with the number of cases that it mends. Failures that `check` has put into a
// paragraph are left out, as the paragraph gives their advice.
std::vector<std::string> advice_paragraphs(const pb::Report& report);

// "that mends 3 of 5 cases in float32". A case holds only the first remedy that mends it, so the
// count may be too low, and the text says so.
std::string mends_text(size_t mended, size_t failed, const std::string& dtype);

}  // namespace optest
