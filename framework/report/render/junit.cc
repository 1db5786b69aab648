#include <map>
#include <pugixml.hpp>
#include <sstream>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/report/render/facts.h"
#include "optest/report/render/render.h"
#include "optest/report/result_text.h"

namespace optest {
namespace {

// XML can't hold control characters, U+FFFE or U+FFFF, even escaped.
std::string legal_in_xml(std::string_view text) {
  std::string legal = printable(text);
  for (const char* illegal : {"\uFFFE", "\uFFFF"}) {
    for (size_t at = 0; (at = legal.find(illegal, at)) != std::string::npos;) {
      legal.replace(at, 3, "\uFFFD");
    }
  }
  return legal;
}

void set(pugi::xml_node element, const char* attribute, std::string_view value) {
  element.append_attribute(attribute) = legal_in_xml(value).c_str();
}

struct TestSuite {
  // `element` is "failure", "error", "skipped", or nothing for a pass.
  pugi::xml_node add(const std::string& group, const std::string& name, const std::string& element,
                     const std::string& message, const std::string& details) {
    ++counts[element];
    ++tests;
    pugi::xml_node test = node.append_child("testcase");
    set(test, "classname", group);
    set(test, "name", name);
    const pugi::xml_node body = test.append_child(element.empty() ? "system-out" : element.c_str());
    if (!element.empty()) set(body, "message", first_line(message));
    body.text() = legal_in_xml(details).c_str();
    return test;
  }

  pugi::xml_node node;
  std::map<std::string, size_t> counts;
  size_t tests = 0;
};

const char* element_for(pb::Status status) {
  if (status == pb::PASSED) return "";
  if (status == pb::SKIPPED) return "skipped";
  return status == pb::FAILED ? "failure" : "error";
}

}  // namespace

std::string render_junit(const Rendering& rendering) {
  const pb::Report& report = rendering.report;
  pugi::xml_document document;
  const pugi::xml_node declaration = document.append_child(pugi::node_declaration);
  set(declaration, "version", "1.0");
  set(declaration, "encoding", "UTF-8");
  pugi::xml_node root = document.append_child("testsuites");
  set(root, "name", "optest");
  TestSuite suite{root.append_child("testsuite")};
  set(suite.node, "name", report.run().backend());
  pugi::xml_node properties = suite.node.append_child("properties");
  for (const auto& [label, value] : run_facts(report.run())) {
    const pugi::xml_node property = properties.append_child("property");
    set(property, "name", lowercase(label));
    set(property, "value", value);
  }

  for (const pb::CaseResult& result : report.cases()) {
    const pugi::xml_node test =
        suite.add(operator_of(result), result.name(), element_for(result.status()),
                  result.message(), result_text(result));
    set(test, "time", fmt::format("{:.6f}", result.wall_seconds()));
    if (const pugi::xml_node failure = test.child("failure");
        failure && result.severity() != pb::SEVERITY_UNSPECIFIED) {
      set(failure, "type", severity_word(result.severity()));
    }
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

  for (const pugi::xml_node& node : {root, suite.node}) {
    set(node, "tests", std::to_string(suite.tests));
    set(node, "failures", std::to_string(suite.counts["failure"]));
    set(node, "errors", std::to_string(suite.counts["error"]));
    set(node, "skipped", std::to_string(suite.counts["skipped"]));
    set(node, "time", fmt::format("{:.3f}", report.run().wall_seconds()));
  }
  std::ostringstream xml;
  document.save(xml, "  ");
  return std::move(xml).str();
}

}  // namespace optest
