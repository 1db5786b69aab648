#pragma once

#include <ostream>
#include <string>

#include "optest/report/gate/gate.h"
#include "report.pb.h"

// A report in the formats that people and other programs read. docs/reports.md describes them.

namespace optest {

struct Rendering {
  const pb::Report& report;
  const GateResult* gate = nullptr;  // the comparison with a baseline, if there is one
};

std::string render_html(const Rendering& rendering);
std::string render_markdown(const Rendering& rendering);
std::string render_csv(const Rendering& rendering);
std::string render_junit(const Rendering& rendering);
// A few cases at a time, as converting a whole report takes some 70 times its size in memory.
void write_json(const Rendering& rendering, std::ostream& out);

}  // namespace optest
