#include "optest/runner/exporter.h"

#include <cstring>
#include <utility>

#include "optest/backend/exchange_folder.h"
#include "optest/backend/session.h"
#include "optest/op/stored_names.h"
#include "optest/runner/admission.h"
#include "optest/suite/aten_case.h"
#include "optest/suite/golden.h"
#include "optest/suite/inputs.h"

namespace optest {
namespace {

Tensor compute_golden(const Call& call) {
  const TensorSpec& output = call.output();
  Tensor golden =
      Tensor::empty(is_float(output.dtype) ? DType::kFloat64 : output.dtype, output.shape);
  std::memset(golden.data(), 0, golden.storage()->size());
  const Contract contract;
  write_reference(reference_of(call, contract), golden);
  return golden;
}

// The case's own, where it has them.
std::vector<Tensor> goldens_of(const Case& test, const Call& call) {
  std::vector<Tensor> goldens(call.signature.output_count());
  for (const size_t i : call.signature.present_outputs()) {
    const Call view = call.for_output(i);
    if (!test.expected_is_foreign) goldens[i] = load_expected(test, view.signature);
    if (!goldens[i].present()) goldens[i] = compute_golden(view);
  }
  return goldens;
}

}  // namespace

std::vector<Tensor> compute_goldens(const Call& call) {
  return goldens_of({.op = call.signature.op}, call);
}

Exporter::Exporter(Path root, ExportFormat format, RunOptions options)
    : root_(std::move(root)), format_(format), options_(std::move(options)) {
  require_writable(root_ / "manifest.json");
}

Path Exporter::add(const Case& given) {
  const Case test = is_pytorch_case(given) ? require_built_in_form(given) : given;
  if (!test.skip_reason.empty()) throw Unsupported("{}", test.skip_reason);
  if (test.expected_refusal) throw Unsupported("a file can't show that a call was refused");
  Call call;
  try {
    prepare_call(test, options_, call);
  } catch (const Refusal& refusal) {
    if (test.imported) throw Unsupported("{}", refusal.what());
    throw;
  }
  const std::vector<Tensor> goldens = goldens_of(test, call);

  const ExchangeFolder folder(root_, test.name);
  const Path relative = folder.path().filename();
  const std::string extension = fmt::format(".{}", kExportFormatNames[format_]);
  const bool one_file = format_ == ExportFormat::kHdf5;
  if (one_file) write_golden(folder.path() / "case.h5", call, test.attributes, goldens);

  const auto describe = [](const TensorSpec& spec, const std::string& file) {
    return Json{{"dtype", name_of(spec.dtype)}, {"shape", spec.shape}, {"file", file}};
  };
  const auto store = [&](const Tensor& tensor, const std::string& stem,
                         const std::string& dataset) {
    if (!one_file) write_tensor(folder.path() / (stem + extension), tensor);
    return describe(tensor.spec(), relative / (one_file ? "case.h5:" + dataset : stem + extension));
  };
  Json entry = {{"name", test.name},
                {"op", test.op->name},
                {"inputs", Json::array()},
                {"attributes", Json::object()}};
  const Json signature = describe_signature(call.signature);
  for (const Json& attribute : signature.at("attributes")) {
    const Json& value = attribute.at("value");
    const double real =
        value.contains("real") ? parse_double(value.at("real").get<std::string>()) : NAN;
    entry["attributes"][attribute.at("name").get<std::string>()] =
        std::isfinite(real) ? Json(real) : value.front();
  }
  for (size_t i = 0; i < call.inputs.size(); ++i) {
    const std::string name = test.op->input_name(i);
    entry["inputs"].push_back(call.inputs[i].present() ? store(call.inputs[i], name, name)
                                                       : Json());
  }
  const Operator& op = *call.signature.op;
  Json outputs(std::vector<Json>(goldens.size()));
  for (const size_t i : call.signature.present_outputs()) {
    const std::string stem = stored_name(op, i);
    outputs[i] = {{"name", op.output_name(i)},
                  {"golden", store(goldens[i], stored_name(op, i, "golden"), stem)},
                  {"output", describe(call.signature.output_at(i), relative / (stem + extension))}};
    if (const std::optional<size_t> input = op.input_written_by(i)) outputs[i]["writes"] = *input;
  }
  entry["golden"] = outputs[0]["golden"];
  entry["output"] = outputs[0]["output"];
  if (!op.outputs.empty()) entry["outputs"] = std::move(outputs);
  folder.stamp(call);
  entries_.push_back(entry.dump(-1, ' ', false, Json::error_handler_t::replace));
  return folder.path();
}

void Exporter::write_manifest() const {
  write_file(root_ / "manifest.json",
             fmt::format("{{\"format_version\":1,\"seed\":{},\"cases\":[\n{}\n]}}\n", options_.seed,
                         join(entries_, ",\n")));
}

}  // namespace optest
