#include "optest/audit/audit.h"

#include <sys/wait.h>

#include <chrono>
#include <csignal>

#include "optest/audit/auditor.h"
#include "optest/audit/model_process.h"
#include "optest/backend/python.h"
#include "optest/base/interrupt.h"
#include "optest/base/memory.h"
#include "optest/base/quoting.h"
#include "optest/batch/finish.h"
#include "optest/plots/error_plots.h"
#include "optest/report/audit_text.h"
#include "optest/report/record.h"
#include "optest/report/report_file.h"

namespace optest {
namespace {

Json greeting_of(const AuditRequest& request) {
  Json greeting = {{"file", request.file},
                   {"arguments", request.arguments},
                   {"references", request.references},
                   {"per_signature", request.per_signature},
                   {"device", request.python.device.value_or(-1)},
                   {"device_name", request.python.device_name},
                   // A call's tensors are copied in the model's process, here and for the tracer.
                   {"most_bytes", usable_memory_bytes() / 8}};
  for (const DType dtype : {DType::kFloat32, DType::kFloat16, DType::kBFloat16}) {
    greeting["contracts"][std::string(name_of(dtype))] =
        traced_contract_json(request.options.contract, dtype);
  }
  if (!request.stream) greeting["sources"] = python_sources();
  return greeting;
}

// Another signal, such as the SIGKILL for a lack of memory, is no kernel's doing.
bool is_crash(int status) {
  constexpr std::array kCrashes = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
  return WIFSIGNALED(status) && std::ranges::count(kCrashes, WTERMSIG(status)) > 0;
}

void follow_model(const AuditRequest& request, Auditor& auditor, pb::Report& report) {
  std::optional<ModelProcess> process;
  if (!request.stream) process.emplace(python_interpreter(request.python));
  CallStream stream(process ? process->socket() : request.stream.value_or(-1));
  stream.greet(greeting_of(request));
  try {
    auditor.follow(stream);
  } catch (const Interrupted&) {
    report.add_errors("interrupted; the report holds the calls that were judged until then");
    return;
  } catch (const Error& error) {
    report.add_errors(printable(error.what()));
    return;
  }
  report.set_complete(true);
  const int status = process ? process->wait() : 0;
  if (auditor.saw_end() || (process && status == 0)) return;
  if (is_crash(status)) auditor.blame_running_call(fate_text(status));
  report.add_errors(printable(process ? request.file + " " + fate_text(status)
                                      : "the model's process ended inside the audit"));
}

}  // namespace

std::unique_ptr<CallMaker> make_aten_maker(const BackendOptions& python) {
  return std::make_unique<AtenTracer>(python);
}

int run_audit(const AuditRequest& request, const ReportTarget& target) {
  const auto start = std::chrono::steady_clock::now();
  std::optional<SavedCalls> saved;
  if (request.save) saved.emplace(*request.save);
  pb::Report report;
  report.set_format_version(kReportFormatVersion);
  record_run("audit", request.options.contract, 0, *report.mutable_run());
  report.mutable_run()->set_fail_on(request.fail_on);
  RunOptions options = request.options;
  options.observers.emplace_back(record_error_plots);

  const InterruptScope scope;
  Auditor auditor(request.python, options, saved ? &*saved : nullptr, report);
  follow_model(request, auditor, report);
  std::string saved_line;
  try {
    saved_line = auditor.conclude();
  } catch (const Error& error) {
    report.add_errors(printable(error.what()));
  }
  const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
  report.mutable_run()->set_wall_seconds(elapsed.count());
  if (report.run().audit().calls() == 0 && report.errors().empty()) {
    report.add_errors("nothing was judged: no PyTorch operator was called");
  }

  Console console(0, Console::Listing::kNone);
  for (const auto& lines : {audit_failure_paragraphs(report), not_judged_lines(report),
                            audit_summary_lines(report.run().audit())}) {
    for (const std::string& line : lines) console.print(printable(line));
  }
  if (!saved_line.empty()) console.print(printable(saved_line));
  for (const std::string& error : report.errors()) console.error(error);
  const bool unwanted = !target.wanted && report.cases().empty();
  return finish(report, unwanted ? std::nullopt : target.path, console);
}

}  // namespace optest
