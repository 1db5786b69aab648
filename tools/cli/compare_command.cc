#include <algorithm>
#include <cstdio>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/batch/finish.h"
#include "optest/io/stated_type.h"
#include "optest/io/text/text_format.h"
#include "optest/op/registry.h"
#include "optest/plots/error_plots.h"
#include "optest/report/record.h"
#include "optest/report/report_file.h"
#include "optest/report/report_lock.h"
#include "optest/runner/exporter.h"
#include "optest/suite/golden.h"
#include "options.h"
#include "replay.h"

namespace optest::cli {
namespace {

TensorFile file_named(const std::string& text, const std::optional<DType>& hint) {
  TensorFile file = TensorFile::parse(text);
  file.dtype_hint = hint;
  return file;
}

Tensor load(const TensorFile& file) {
  const LoadedTensor loaded = file.load();
  if (!loaded.note.empty()) std::fputs(printable("note: " + loaded.note + "\n").c_str(), stderr);
  return loaded.tensor;
}

// With --dtype bfloat16 or a narrow type, the data may be stored as another type: its bits, or
// widened. Only inputs that are stored as the first one of the data is are read so, since an
// operator may take a true float32 beside bfloat16 data.
std::vector<Tensor> load_inputs(const Operator& op, const std::vector<std::string>& files,
                                const std::optional<DType>& dtype) {
  std::vector<Tensor> inputs;
  inputs.reserve(files.size());
  for (const std::string& text : files) {
    inputs.push_back(text == "none" ? Tensor() : load(file_named(text, dtype)));
  }
  if (!dtype || !is_missing_from_numpy(*dtype) || op.inputs.empty()) return inputs;
  const size_t known = op.inputs.back().variadic ? inputs.size() : op.inputs.size();
  std::vector<size_t> data;
  for (size_t i = 0; i < std::min(known, inputs.size()); ++i) {
    if (inputs[i].present() && op.usual_type(i, *dtype) == *dtype) data.push_back(i);
  }
  if (data.empty() || inputs[data.front()].dtype() == *dtype) return inputs;
  const DType stored = inputs[data.front()].dtype();
  for (const size_t i : data) {
    if (inputs[i].dtype() != stored) continue;
    inputs[i] = load(expecting_type(TensorFile::parse(files[i]), *dtype));
  }
  return inputs;
}

// Without --dtype, an output of another type is the kernel's mistake and no way of storing it.
Tensor load_output(const std::string& text, DType type, bool dtype_given) {
  const TensorFile file = file_named(text, type);
  return load(dtype_given ? expecting_type(file, type) : file);
}

// An operator without inputs can read its shape and type off the output.
void complete_from_output(Case& test, const Tensor& output, const std::optional<DType>& dtype) {
  for (const AttributeSpec& spec : test.op->attributes) {
    if (spec.name == "shape") test.attributes.try_emplace("shape", shape_text(output.shape()));
    if (spec.name == "dtype") {
      test.attributes.try_emplace("dtype", name_of(dtype.value_or(output.dtype())));
    }
  }
}

// Optional outputs may be left out: at the end, or as `none`.
void note_absent_outputs(const std::vector<std::string>& files, Case& test) {
  const Operator& op = *test.op;
  if (files.size() > op.output_count()) {
    std::vector<std::string> names;
    names.reserve(op.output_count());
    for (size_t i = 0; i < op.output_count(); ++i) names.push_back(op.output_name(i));
    throw Error("--output: {} are given, but {} has {}: {}", files.size(), op.name,
                op.output_count(), join(names, ", "));
  }
  for (size_t i = 0; i < op.output_count(); ++i) {
    if (i < files.size() && files[i] != "none") continue;
    if (i == 0 || !op.outputs[i].optional) {
      throw Error("--output: the {} of {} is missing; give each in turn, as in {}",
                  output_phrase(op, i), op.name, op.signature_text());
    }
    test.set_output(i, {.absent = true});
  }
}

// `first` has been loaded already, if the operator needed it to complete the call.
std::vector<Tensor> load_outputs(const std::vector<std::string>& files, const Signature& signature,
                                 const Tensor& first, bool dtype_given) {
  std::vector<Tensor> outputs(signature.output_count());
  for (const size_t i : signature.present_outputs()) {
    const TensorSpec& wanted = signature.output_at(i);
    outputs[i] =
        i == 0 && first.present() ? first : load_output(files[i], wanted.dtype, dtype_given);
    if (outputs[i].spec() == wanted) continue;
    const Operator& op = *signature.op;
    throw Error("{}: holds {}, but {} gives {}{}", files[i], outputs[i].spec().text(), op.name,
                wanted.text(), op.outputs.empty() ? "" : " for its " + output_phrase(op, i));
  }
  return outputs;
}

Path save_case(const std::string& wanted, const Case& test, const Call& call) {
  Path file = wanted;
  if (file.extension() == ".h5") file.replace_extension();
  if (file.extension() != ".textproto") file += ".textproto";
  const Path golden = Path(file).replace_extension(".h5");
  write_golden(golden, call, test.attributes, compute_goldens(call));
  write_file(file, fmt::format("case {{ golden: {} }}\n",
                               text_format_literal(golden.filename().string())));
  return file;
}

std::string replay_command(const CompareFlags& flags) {
  std::string command = "run-op-test compare --op " + shell_quote(flags.op);
  for (const std::string& input : flags.inputs) add_flag(command, "--input", input);
  for (const std::string& output : flags.outputs) add_flag(command, "--output", output);
  for (const std::string& attribute : flags.attributes) add_flag(command, "--attr", attribute);
  add_flag(command, "--dtype", flags.dtype);
  return command + replay_flags(flags.judging) + replay_flags(flags.foreign);
}

}  // namespace

int compare_command(const CompareFlags& flags) {
  const std::unique_ptr<ReportLock> lock =
      flags.judging.report ? lock_report(*flags.judging.report) : nullptr;
  const BackendOptions backend_options = prepare(flags.foreign);
  RunOptions options;
  const std::unique_ptr<Backend> baseline = apply(flags.judging, {}, backend_options, options);
  const std::optional<DType> dtype =
      flags.dtype ? std::optional(parse_dtype(*flags.dtype)) : std::nullopt;
  Case test{.op = &Registry::global()[flags.op]};
  for (const std::string& attribute : flags.attributes) {
    add_attribute_text(test.attributes, attribute);
  }

  const std::vector<Tensor> inputs = load_inputs(*test.op, flags.inputs, dtype);
  for (const Tensor& input : inputs) {
    test.inputs.push_back({input.present() ? std::optional(input.spec()) : std::nullopt});
  }
  note_absent_outputs(flags.outputs, test);
  Tensor first;
  if (test.op->inputs.empty()) {
    first = load_output(flags.outputs.front(), dtype.value_or(DType::kBFloat16), dtype.has_value());
    complete_from_output(test, first, dtype);
  }
  Call call = make_call(*test.op, inputs, test.attributes);
  infer_outputs(call.signature, test.absent_outputs());
  if (dtype && call.signature.data_type() != *dtype) {
    throw Error("--dtype is {}, but the files hold {}", name_of(*dtype),
                name_of(call.signature.data_type()));
  }
  const std::vector<Tensor> outputs =
      load_outputs(flags.outputs, call.signature, first, dtype.has_value());
  name_case(test);

  if (flags.judging.report) options.observers.emplace_back(record_error_plots);
  pb::Report report;
  report.set_format_version(kReportFormatVersion);
  record_run("compare", options.contract, 0, *report.mutable_run());
  report.mutable_run()->set_fail_on(least_failing(flags.judging));
  pb::CaseResult& result = *report.add_cases() = judge_stored_outputs(test, call, outputs, options);
  result.set_replay(printable(replay_command(flags)));
  report.set_complete(true);
  Console console(1, Console::Listing::kAll);
  console.finished(result);
  try {
    if (flags.save) {
      std::puts(printable("saved as " + save_case(*flags.save, test, call).string()).c_str());
    }
  } catch (const Error& error) {
    console.error(error.what());
    report.add_errors(printable(error.what()));
  }
  return finish(report, flags.judging.report, console);
}

}  // namespace optest::cli
