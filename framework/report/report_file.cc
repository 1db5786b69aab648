#include "optest/report/report_file.h"

#include "optest/base/text.h"
#include "optest/suite/text_format.h"

namespace optest {
namespace {

bool is_text(const Path& path) {
  const std::string extension = lowercase(path.extension().string());
  if (extension == ".pb") return false;
  if (extension == ".textproto" || extension == ".txtpb" || extension == ".pbtxt") return true;
  throw Error("{}: a report's name ends in .pb (binary) or .textproto (text)", path.string());
}

}  // namespace

void check_report_path(const Path& path) {
  is_text(path);
  require_writable(path);
}

void write_report(const Path& path, const pb::Report& report) {
  std::string bytes;
  google::protobuf::TextFormat::Printer printer;
  printer.SetUseUtf8StringEscaping(true);
  printer.SetUseShortRepeatedPrimitives(true);
  if (!(is_text(path) ? printer.PrintToString(report, &bytes) : report.SerializeToString(&bytes))) {
    throw Error("can't write {}: the report is larger than protobuf's 2 GiB", path.string());
  }
  write_file(path, bytes);
}

pb::Report read_report(const Path& path) {
  pb::Report report;
  bool parsed = true;
  if (is_text(path)) {
    Place::Tree tree;
    parse_text({read_text(path)}, path.string(), report, tree, true);
  } else {
    parsed = report.ParseFromString(read_bytes(path));
  }
  if (!parsed || report.format_version() == 0) {
    throw Error("{}: is not a report, or is damaged", path.string());
  }
  if (report.format_version() > kReportFormatVersion) {
    throw Error("{}: format version {} is from a later release; this one reads up to {}",
                path.string(), report.format_version(), kReportFormatVersion);
  }
  return report;
}

}  // namespace optest
