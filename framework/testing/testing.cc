#include "optest/testing/testing.h"

#include <cstdlib>
#include <map>

#include "optest/backend/npu_backend.h"
#include "optest/base/text.h"
#include "optest/op/registry.h"
#include "optest/runner/case_runner.h"
#include "optest/suite/inputs.h"
#include "optest/suite/loader.h"

namespace optest::testing {

Scratch::Scratch() {
  std::string name = std::filesystem::temp_directory_path() / "optest-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw Error("can't make {}", name);
  path_ = name;
}

Scratch::~Scratch() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

Path Scratch::write(const std::string& name, const std::string& contents) const {
  write_file(path_ / name, contents);
  return path_ / name;
}

const npu::Chip& chip(const std::string& name) {
  static std::map<std::string, npu::Chip> chips;
  if (!chips.contains(name)) chips[name] = load_chip(name).chip;
  return chips[name];
}

Suite load_text(const std::string& text, const std::string& file_name) {
  const Scratch scratch;
  return load_suite({scratch.write(file_name, text)});
}

Case parse_case(const std::string& fields) {
  const Suite suite = load_text("case { " + fields + " }");
  if (suite.cases.size() != 1) {
    throw Error("{} cases; {}", suite.cases.size(), join(suite.errors, "; "));
  }
  return suite.cases.front();
}

Call draw_call(const std::string& fields, uint64_t seed) {
  const Case test = parse_case(fields);
  Call call{checked_signature(test)};
  call.inputs = make_inputs(test, call.signature, seed);
  return call;
}

Call call_of(const std::string& op, const std::vector<Tensor>& inputs,
             const AttributeTexts& attributes) {
  return make_call(Registry::global()[op], inputs, attributes);
}

Tensor vector_of(DType dtype, const std::vector<double>& values) {
  return Tensor::from(dtype, {std::ssize(values)}, values);
}

Tensor rounded_reference(const Call& call) {
  const Contract contract;
  Tensor output = Tensor::empty(call.output().dtype, call.output().shape);
  write_reference(reference_of(call, contract), output);
  return output;
}

Summary run_on_model(const Case& test, const std::string& chip_name, const Contract& contract) {
  NpuBackend backend({chip(chip_name), contract});
  const pb::CaseResult result = run_case(test, backend, {.contract = contract});
  const pb::Modelled& modelled = result.modelled();
  return {pb::Status_Name(result.status()), result.message(), modelled.cycles(),
          std::max(modelled.io_efficiency(), modelled.compute_efficiency())};
}

Summary run_with_kernel(const std::string& fields,
                        const std::function<void(const Launch&)>& kernel) {
  Case test = parse_case(fields);
  Operator changed = *test.op;
  changed.kernel = kernel;
  test.op = &changed;
  return run_on_model(test);
}

std::string thrown_by(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

}  // namespace optest::testing
