#include <google/protobuf/util/json_util.h>

#include "optest/base/error.h"
#include "optest/report/render/render.h"

namespace optest {

std::string render_json(const Rendering& rendering) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.preserve_proto_field_names = true;
  // Otherwise `"complete": false` and an error of zero would be left out.
  options.always_print_primitive_fields = true;
  std::string json;
  const auto status = google::protobuf::util::MessageToJsonString(rendering.report, &json, options);
  if (!status.ok()) throw Error("can't write the report as JSON: {}", status.ToString());
  return json;
}

}  // namespace optest
