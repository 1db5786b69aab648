#include "optest/check/triage/case_writer.h"

#include <google/protobuf/text_format.h>

#include <map>
#include <tuple>

#include "case.pb.h"
#include "optest/io/hdf5.h"

namespace optest {
namespace {

constexpr int64_t kMostInline = 256;

// A value of a narrow float type, in few digits that still round to it.
Number shortest(DType dtype, double value) {
  for (int digits = 1; digits < 17; ++digits) {
    const Number candidate = Number::parse(fmt::format("{:.{}g}", value, digits));
    if (candidate.encode(dtype) == Number(value).encode(dtype)) return candidate;
  }
  return value;
}

Pattern as_pattern(const Tensor& tensor) {
  std::vector<Number> values;
  if (is_float(tensor.dtype())) {
    for (const double value : tensor.to_doubles()) {
      values.push_back(shortest(tensor.dtype(), value));
    }
  } else {
    for (const int64_t bits : tensor.to_integers()) {
      values.push_back(Number::of_integer(tensor.dtype(), bits));
    }
  }
  return Pattern::cycle(values);
}

void write_placement(const Placement& placement, pb::Operand& operand) {
  if (placement.arrangement != Arrangement::kDense) {
    operand.add_layout(std::string(kArrangementNames[placement.arrangement]));
  }
  if (placement.strides) operand.add_strides(list_text(*placement.strides));
  if (placement.offset != 0) operand.add_offset(placement.offset);
}

class Writer {
 public:
  explicit Writer(const Path& path)
      : path_(path), data_path_(Path(path).replace_extension(".h5")) {}

  void add(const Case& test) {
    pb::Case& message = *file_.add_case_();
    message.set_name(test.label);
    message.add_op(test.op->name);
    for (const std::string& tag : test.tags) message.add_tag(tag);
    message.set_calls(test.calls);
    std::vector<std::string> shapes;
    for (const CaseInput& input : test.inputs) {
      shapes.push_back(input.spec ? shape_text(input.spec->shape) : "none");
      pb::Operand& operand = *message.add_input();
      operand.set_name(input.name);
      if (input.spec) write_input(input, *input.spec, operand);
    }
    if (!shapes.empty()) message.add_shape(join(shapes, ", "));
    for (const auto& [name, value] : test.attributes) {
      message.add_attr(fmt::format("{}={}", name, value));
    }
    for (size_t i = 0; i <= test.more_outputs.size(); ++i) {
      const CaseOutput output = test.output_at(i);
      pb::Operand& operand = *message.add_output();
      if (output.absent) operand.add_shape("none");
      write_placement(output.placement, operand);
    }
    while (!message.output().empty() && message.output().rbegin()->ByteSizeLong() == 0) {
      message.mutable_output()->RemoveLast();
    }
    if (test.in_place) message.add_in_place(true);
    if (!test.tiling.tile.empty()) message.add_tile(shape_text(test.tiling.tile));
    if (test.tiling.cores != 0) message.add_cores(test.tiling.cores);
  }

  void finish() const {
    require_writable(path_);
    if (!tensors_.empty()) {
      replace_file(data_path_, [&](const Path& temporary) {
        Hdf5Writer data(temporary);
        for (const auto& [name, tensor] : tensors_) data.write(name, tensor);
        data.flush();
      });
    }
    google::protobuf::TextFormat::Printer printer;
    printer.SetSingleLineMode(file_.case__size() > 2);
    std::string text = "format_version: 1\n";
    for (const pb::Case& message : file_.case_()) {
      std::string body;
      printer.SetInitialIndentLevel(file_.case__size() > 2 ? 0 : 1);
      std::ignore = printer.PrintToString(message, &body);  // a string takes all
      text += fmt::format("case {{{}{}}}\n", file_.case__size() > 2 ? " " : "\n", body);
    }
    write_file(path_, text);
  }

 private:
  void write_input(const CaseInput& input, const TensorSpec& spec, pb::Operand& operand) {
    operand.add_dtype(std::string(name_of(spec.dtype)));
    write_placement(input.placement, operand);
    if (!input.stored.present()) {
      if (input.pattern) operand.add_data(input.pattern->text());
    } else if (spec.size() > kMostInline) {
      const std::string name = fmt::format("input{}", tensors_.size());
      tensors_[name] = input.stored.load();
      operand.add_file(data_path_.filename().string() + ":" + name);
    } else if (spec.size() > 0) {
      operand.add_data(as_pattern(input.stored.load()).text());
    }
  }

  Path path_;
  Path data_path_;
  pb::CaseFile file_;
  std::map<std::string, Tensor> tensors_;
};

}  // namespace

void write_cases(const Path& path, std::span<const Case> cases) {
  Writer writer(path);
  for (const Case& test : cases) writer.add(test);
  writer.finish();
}

}  // namespace optest
