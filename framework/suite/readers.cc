#include "optest/suite/readers.h"

#include "case.pb.h"
#include "chip.pb.h"
#include "mlu_ops.pb.h"
#include "optest/base/text.h"
#include "optest/io/text/top_level_fields.h"
#include "optest/tensor/limits.h"

namespace optest {
namespace {

// Several kinds of file share the extensions of case files, and often their folders.
enum class TextKind : uint8_t {
  kCases,
  kMluOps,
  kPypto,
  kContract,
  kChip,
  kReport,
  kManifest,
  kTrace
};

// A file that is nothing else counts as our cases, so that its mistakes are reported.
TextKind kind_of(const TopLevelFields& file) {
  if (file.has_field("case")) return TextKind::kCases;
  if (file.has_field("opname")) return TextKind::kMluOps;
  if (file.has_field("testcases")) return TextKind::kPypto;
  if (file.has_field("formatversion")) {
    if (file.has_field("run")) return TextKind::kReport;
    if (file.has_field("seed") && file.has_field("cases")) return TextKind::kManifest;
  }
  if (file.has_field("traceevents")) return TextKind::kTrace;
  if (file.has_only_fields_of(*pb::Contract::descriptor())) return TextKind::kContract;
  if (file.has_only_fields_of(*pb::Chip::descriptor())) return TextKind::kChip;
  return TextKind::kCases;
}

}  // namespace

std::optional<std::string> read_cases(const Path& path, std::string_view text, Suite& suite) {
  const std::string extension = lowercase(path.extension().string());
  // Excel saves "Unicode text" as .txt, with tabs.
  const bool tabbed = extension == ".txt" && text.find("case {") == std::string_view::npos &&
                      lowercase(text).find("shape\t") != std::string::npos;
  if (extension == ".csv" || extension == ".tsv" || tabbed) {
    if (is_report_table(text)) return "a report";
    read_pypto_table(path, text, suite);
    return std::nullopt;
  }
  const TopLevelFields fields(path, text);
  switch (kind_of(fields)) {
    case TextKind::kCases:
      read_case_file(path, fields.as_text_format(*pb::CaseFile::descriptor()), suite);
      break;
    case TextKind::kMluOps:
      read_mlu_ops_case(path, fields.as_text_format(*pb::mlu::Node::descriptor()), suite);
      break;
    case TextKind::kPypto:
      read_pypto_json(path, text, suite);
      break;
    case TextKind::kContract:
      return "a contract, for --contract";
    case TextKind::kChip:
      return "a chip, for --backend npu:FILE";
    case TextKind::kReport:
      return "a report";
    case TextKind::kManifest:
      return "the manifest of an export, whose folder is for --backend files:DIR";
    case TextKind::kTrace:
      return "a trace";
  }
  return std::nullopt;
}

void require_room(const Path& path, size_t cases) {
  if (cases <= kMaxCases) return;
  throw Error("{}: brings the run to more than the limit of {} cases", path.string(), kMaxCases);
}

void require_few_inputs(size_t count) {
  if (count <= 8 * kMaxInputs) return;
  throw Error("gives {} inputs; the limit is {}", count, kMaxInputs);
}

}  // namespace optest
