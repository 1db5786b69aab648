#include "optest/suite/golden.h"

#include <algorithm>

#include "optest/base/text.h"
#include "optest/io/hdf5.h"
#include "optest/io/reading.h"
#include "optest/op/registry.h"
#include "optest/op/stored_names.h"

namespace optest {
namespace {

constexpr int64_t kGoldenFormatVersion = 1;

Case read_golden(const Hdf5Reader& file, const Path& path, const std::string& group,
                 const Operator* op) {
  Case test;
  const std::optional<std::string> named = file.attribute(group, "op");
  if (!named && op == nullptr) {
    throw Error("'/{}' has no attribute 'op', so the case must name one", group);
  }
  test.op = op != nullptr ? op : &Registry::global()[named.value_or("")];
  for (const std::string& assignment :
       split(file.attribute(group, "attributes").value_or(""), ' ')) {
    if (!assignment.empty()) add_attribute_text(test.attributes, assignment);
  }
  const std::string prefix = group.empty() ? "" : group + "/";
  const std::vector<Parameter>& parameters = test.op->inputs;
  for (size_t i = 0; i < parameters.size() || (i > 0 && parameters.back().variadic); ++i) {
    const std::string name = prefix + test.op->input_name(i);
    const bool stored = file.has_dataset(name);
    if (!stored && i >= parameters.size()) break;
    CaseInput& input = test.inputs.emplace_back();
    if (!stored && parameters[i].optional) continue;
    input.spec = file.spec(name);
    input.stored.file = TensorFile{path, name};
  }
  for (size_t i = 0; i < test.op->output_count(); ++i) {
    const std::string name = prefix + stored_name(*test.op, i);
    if (file.has_dataset(name)) {
      test.set_output(i, {.expected = {.file = TensorFile{path, name}}});
    } else if (test.op->outputs.at(i).optional) {
      test.set_output(i, {.absent = true});
    } else {
      throw Error("there is no dataset '{}', for the {} of {}", name, output_phrase(*test.op, i),
                  test.op->name);
    }
  }
  return test;
}

std::vector<Case> read_all(const TensorFile& where, const Operator* op) {
  const Hdf5Reader file(where.path);
  require_known_version(parse_int(file.attribute("", "format_version").value_or("1")),
                        kGoldenFormatVersion);
  const std::string wanted = where.name.substr(where.name.starts_with('/') ? 1 : 0);
  std::vector<std::string> groups;
  std::vector<Case> cases;
  bool found = false;
  for (const Path dataset : file.datasets()) {
    if (dataset.filename() != kGoldenOutput) continue;
    const std::string& group = groups.emplace_back(dataset.parent_path().string());
    if (!wanted.empty() && group != wanted && !group.starts_with(wanted + "/")) continue;
    found = true;
    if (op == nullptr || file.attribute(group, "op").value_or(op->name) == op->name) {
      cases.push_back(read_golden(file, where.path, group, op));
    }
  }
  if (groups.empty()) throw Error("no group holds a dataset named '{}'", kGoldenOutput);
  if (!found) throw Error("{}", unknown_name("golden", wanted, groups));
  if (cases.empty() && op != nullptr) throw Error("none of its goldens is of {}", op->name);
  return cases;
}

}  // namespace

std::vector<Case> read_goldens(const TensorFile& where, const Operator* op) {
  map_file(where.path);  // for the plain reason, if it can't be opened
  return naming(where.path, [&] { return read_all(where, op); });
}

void write_golden(const Path& path, const Call& call, const AttributeTexts& attributes,
                  const std::vector<Tensor>& expected) {
  const Operator& op = *call.signature.op;
  std::vector<std::string> assignments;
  for (const auto& [name, value] : attributes) {
    std::erase(assignments.emplace_back(fmt::format("{}={}", name, value)), ' ');
  }
  replace_file(path, [&](const Path& temporary) {
    Hdf5Writer file(temporary);
    file.set_attribute("", "format_version", std::to_string(kGoldenFormatVersion));
    file.set_attribute("", "op", op.name);
    file.set_attribute("", "attributes", join(assignments, " "));
    for (size_t i = 0; i < call.inputs.size(); ++i) {
      if (call.inputs[i].present()) file.write(op.input_name(i), call.inputs[i]);
    }
    for (size_t i = 0; i < expected.size(); ++i) {
      if (expected[i].present()) file.write(stored_name(op, i), expected[i]);
    }
    file.flush();
  });
}

}  // namespace optest
