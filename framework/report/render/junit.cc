#include <map>

#include "optest/base/text.h"
#include "optest/report/render/escape.h"
#include "optest/report/render/facts.h"
#include "optest/report/render/render.h"
#include "optest/report/result_text.h"

namespace optest {
namespace {

struct TestSuite {
  // `element` is "failure", "error", "skipped", or nothing for a pass.
  void add(const std::string& group, const std::string& name, const std::string& element,
           const std::string& message, const std::string& details) {
    ++counts[element];
    ++tests;
    cases +=
        fmt::format(R"(    <testcase classname="{}" name="{}">)", xml_text(group), xml_text(name));
    if (element.empty()) {
      cases += fmt::format("<system-out>{}</system-out>", xml_text(details));
    } else {
      cases += fmt::format(R"(<{0} message="{1}">{2}</{0}>)", element,
                           xml_text(first_line(message)), xml_text(details));
    }
    cases += "</testcase>\n";
  }

  std::map<std::string, size_t> counts;
  size_t tests = 0;
  std::string cases;
};

const char* element_for(pb::Status status) {
  if (status == pb::PASSED) return "";
  if (status == pb::SKIPPED) return "skipped";
  return status == pb::FAILED ? "failure" : "error";
}

}  // namespace

std::string render_junit(const Rendering& rendering) {
  const pb::Report& report = rendering.report;
  TestSuite suite;
  for (const pb::CaseResult& result : report.cases()) {
    suite.add(operator_of(result), result.name(), element_for(result.status()), result.message(),
              result_text(result));
  }
  for (int i = 0; i < report.errors_size(); ++i) {
    suite.add("run", fmt::format("error {}", i + 1), "error", report.errors(i), report.errors(i));
  }
  // A server that shows only this file must not show an unfinished or regressed run as green.
  if (!report.complete()) suite.add("run", "complete", "error", caveat_of(report), "");
  if (rendering.gate != nullptr) {
    for (const auto& [kind, subject, numbers, case_name] : rendering.gate->changes) {
      if (kind != GateChange::Kind::kRegression) continue;
      suite.add("gate", fmt::format("{} ({})", case_name, kGateSubjects[subject]), "failure",
                numbers, numbers);
    }
  }

  std::string properties;
  for (const auto& [label, value] : run_facts(report.run())) {
    properties += fmt::format("      <property name=\"{}\" value=\"{}\"/>\n", lowercase(label),
                              xml_text(value));
  }
  const std::string totals =
      fmt::format(R"(tests="{}" failures="{}" errors="{}" skipped="{}" time="{:.3f}")", suite.tests,
                  suite.counts["failure"], suite.counts["error"], suite.counts["skipped"],
                  report.run().wall_seconds());
  return fmt::format(
      "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"optest\" {0}>\n"
      "  <testsuite name=\"{1}\" {0}>\n    <properties>\n{2}    </properties>\n{3}"
      "  </testsuite>\n</testsuites>\n",
      totals, xml_text(report.run().backend()), properties, suite.cases);
}

}  // namespace optest
