#pragma once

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
std::string render_json(const Rendering& rendering);
std::string render_csv(const Rendering& rendering);
std::string render_junit(const Rendering& rendering);

}  // namespace optest
