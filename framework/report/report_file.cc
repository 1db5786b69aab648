#include "optest/report/report_file.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <climits>
#include <tuple>

#include "optest/base/error.h"
#include "optest/base/text.h"
#include "optest/io/overwrite.h"
#include "optest/io/reading.h"
#include "optest/io/text/protobuf_versions.h"
#include "optest/io/text/text_format.h"
#include "optest/report/journal.h"

namespace optest {
namespace {

namespace fs = std::filesystem;
namespace protobuf = google::protobuf;

// Protobuf counts bytes in an int.
constexpr int64_t kMaxBytes = INT_MAX;

// Returns what was wrong. What had been read by then stays in `report`.
std::string parse_as_text(std::string_view text, pb::Report& report) {
  FirstError error;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(kMaxNesting);
  protobuf::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  return parser.Parse(&stream, &report) ? ""
                                        : fmt::format("line {}: {}", error.line + 1, error.message);
}

void require_known_version(const pb::Report& report, const Path& origin) {
  naming(origin,
         [&] { optest::require_known_version(report.format_version(), kReportFormatVersion); });
}

pb::Report read_report_file(const Path& path) {
  const bool text = is_text_report(path);
  const std::shared_ptr<Storage> file = map_file(path);
  if (file->size() > kMaxBytes) {
    throw Error("{}: has {} bytes, and protobuf reads no more than 2 GiB", path.string(),
                file->size());
  }
  pb::Report report;
  std::string problem;
  if (!text) {
    const QuietProtobuf silence;
    if (!report.ParseFromArray(file->data(), static_cast<int>(file->size()))) {
      problem = "protobuf can't decode it";
    }
  } else if (file->size() > kMaxTextFileBytes) {
    problem = parse_as_text(file->text(), report);
  } else {
    problem = parse_as_text(read_text(path), report);
  }
  // The version comes first in a file, and explains why the rest could not be read.
  require_known_version(report, path);
  if (!problem.empty()) {
    throw Error("{}: is not a report, or is damaged ({})", path.string(), problem);
  }
  return report;
}

// A run removes its journal once it has written its report.
bool journal_is_newer(const Path& path) {
  std::error_code no_journal;
  std::error_code no_report;
  const auto journalled = fs::last_write_time(journal_path(path), no_journal);
  const auto written = fs::last_write_time(path, no_report);
  return !no_journal && (no_report || journalled >= written);
}

}  // namespace

bool is_text_report(const Path& path) {
  const std::string extension = lowercase(path.extension().string());
  if (extension == ".pb") return false;
  if (extension == ".textproto" || extension == ".txtpb" || extension == ".pbtxt") return true;
  throw Error("{}: a report's name ends in .pb (binary) or .textproto (text)", path.string());
}

void check_report_path(const Path& path) {
  const bool text = is_text_report(path);
  require_writable(path);
  require_absent_or("a report", path, [&](std::string_view bytes) {
    // These fields come first, and what was parsed before any damage stays.
    constexpr size_t kEnough = size_t{1} << 16;
    const std::string_view start = bytes.substr(0, kEnough);
    pb::Report report;
    const QuietProtobuf silence;
    if (text) {
      parse_as_text(naming(path, [&] { return decode_text(start); }), report);
    } else {
      // It may be cut short, and then keeps the fields before the cut.
      std::ignore = report.ParseFromArray(start.data(), static_cast<int>(start.size()));
    }
    // Any protobuf file decodes as something, and case files have a `format_version` too.
    return report.format_version() > 0 &&
           (!report.run().backend().empty() ||
            (text && (report.complete() || !report.cases().empty())));
  });
}

void write_report(const Path& path, const pb::Report& report) {
  std::string bytes;
  protobuf::TextFormat::Printer printer;
  printer.SetUseUtf8StringEscaping(true);
  printer.SetUseShortRepeatedPrimitives(true);
  const QuietProtobuf silence;
  const bool written = is_text_report(path) ? printer.PrintToString(report, &bytes)
                                            : report.SerializeToString(&bytes);
  if (!written || std::ssize(bytes) > kMaxBytes) {
    throw Error("can't write {}: the report is larger than protobuf's 2 GiB; --shard splits a run",
                path.string());
  }
  write_file(path, bytes);
}

bool report_exists(const Path& path) {
  std::error_code ignored;
  return fs::exists(path, ignored) || fs::exists(journal_path(path), ignored);
}

pb::Report read_report(const Path& path) {
  const bool cut_short = journal_is_newer(path);
  pb::Report report = cut_short ? read_journal(path) : read_report_file(path);
  require_sound(report, cut_short ? journal_path(path) : path);
  return report;
}

void require_sound(const pb::Report& report, const Path& origin) {
  require_known_version(report, origin);
  if (report.format_version() == 0) {
    throw Error("{}: is not a report, or is damaged", origin.string());
  }
  for (int i = 0; i < report.cases_size(); ++i) {
    const pb::CaseResult& result = report.cases(i);
    if (result.name().empty() || result.status() == pb::STATUS_UNSPECIFIED ||
        !pb::Status_IsValid(result.status())) {
      throw Error("{}: is damaged: case {} lacks a name or a known status", origin.string(), i + 1);
    }
  }
}

void require_complete(const pb::Report& report, const Path& origin) {
  if (report.complete()) return;
  throw Error(
      "{}: is incomplete, with {} results{}; the same command with --resume finishes the run",
      origin.string(), report.cases_size(),
      journal_is_newer(origin) ? " in " + journal_path(origin).string() : "");
}

}  // namespace optest
