#include <google/protobuf/util/json_util.h>

#include <algorithm>

#include "optest/base/error.h"
#include "optest/report/render/render.h"

namespace optest {
namespace {

std::string to_json(const pb::Report& report) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.preserve_proto_field_names = true;
  // Otherwise `"complete": false` and an error of zero would be left out.
#if GOOGLE_PROTOBUF_VERSION >= 5026000
  options.always_print_fields_with_no_presence = true;
#else
  options.always_print_primitive_fields = true;
#endif
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(report, &json, options);
  if (!status.ok()) throw Error("can't write the report as JSON: {}", status.ToString());
  return json;
}

}  // namespace

void write_json(const Rendering& rendering, std::ostream& out) {
  // A string can't hold a line break, and only top-level fields are indented by one space.
  constexpr std::string_view kCasesStart = "\n \"cases\": [";
  constexpr std::string_view kCasesEnd = "\n ]";
  constexpr int kCasesAtOnce = 256;
  const pb::Report& report = rendering.report;
  pb::Report frame;
  frame.set_format_version(report.format_version());
  if (report.has_run()) *frame.mutable_run() = report.run();
  *frame.mutable_errors() = report.errors();
  *frame.mutable_groups() = report.groups();
  frame.set_complete(report.complete());
  const std::string around = to_json(frame);
  const size_t gap = around.find(kCasesStart) + kCasesStart.size();

  out << around.substr(0, gap);
  for (int first = 0; first < report.cases_size(); first += kCasesAtOnce) {
    pb::Report some;
    const int last = std::min(first + kCasesAtOnce, report.cases_size());
    some.mutable_cases()->Add(report.cases().begin() + first, report.cases().begin() + last);
    const std::string json = to_json(some);
    const size_t start = json.find(kCasesStart) + kCasesStart.size();
    out << (first > 0 ? "," : "") << json.substr(start, json.find(kCasesEnd, start) - start);
  }
  out << (report.cases().empty() ? "" : "\n ") << around.substr(gap);
}

}  // namespace optest
