#include "optest/audit/audit.h"
#include "optest/backend/python_host.h"
#include "optest/io/file.h"
#include "options.h"

namespace optest::cli {

int audit_command(const AuditFlags& flags) {
  const ReportTarget report = claim_report(flags.judging.report, std::nullopt);
  if (flags.file.empty() && !flags.stream) throw Error("give a script, or an msprobe dump.json");
  if (!flags.stream) map_file(flags.file);  // for the plain reason, if it can't be opened
  if ((flags.foreign.device || !flags.foreign.device_name.empty()) &&
      !flags.file.ends_with(".json")) {
    throw Error("--device serves a dump's statistics; a script chooses its own device");
  }
  AuditRequest request{.file = flags.file,
                       .arguments = flags.arguments,
                       .stream = flags.stream,
                       .per_signature = flags.per_signature,
                       .save = flags.save,
                       .python = prepare(flags.foreign),
                       .fail_on = least_failing(flags.judging)};
  for (const std::string& text : flags.references) {
    const size_t sign = text.find('=');
    if (sign == std::string::npos || text.find("::") > sign) {
      throw Error("--reference {}: write OPERATOR=FILE.py[:NAME], as in mylib::rope=rope.py", text);
    }
    map_file(file_named_in(text.substr(sign + 1)));
    request.references[text.substr(0, sign)] = text.substr(sign + 1);
  }
  apply(flags.cases, request.options);
  apply(flags.judging, {}, request.python, request.options);
  return run_audit(request, report);
}

}  // namespace optest::cli
