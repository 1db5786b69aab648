#pragma once

#include <functional>
#include <string>
#include <vector>

#include "optest/judge/judge.h"
#include "optest/npu/chip.h"
#include "optest/op/operator.h"
#include "optest/suite/case.h"

// Helpers for this project's own tests, which run from the root of the checkout.

namespace optest::testing {

// A folder that is removed again.
class Scratch {
 public:
  Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch();

  Path operator/(const std::string& name) const { return path_ / name; }
  Path write(const std::string& name, const std::string& contents) const;

 private:
  Path path_;
};

inline std::string read_bytes(const Path& path) { return std::string(map_file(path)->text()); }

const npu::Chip& chip(const std::string& name = "910b");

Suite load_text(const std::string& text, const std::string& file_name = "cases.textproto");
// The one case of `case { FIELDS }`.
Case parse_case(const std::string& fields);
// That case, with its inputs drawn.
Call draw_call(const std::string& fields, uint64_t seed = 0);
Call call_of(const std::string& op, const std::vector<Tensor>& inputs,
             const AttributeTexts& attributes = {});

Tensor vector_of(DType dtype, const std::vector<double>& values);
// The reference, rounded to the output's type.
Tensor rounded_reference(const Call& call);

// What a run came to, without protobuf's headers.
struct Summary {
  std::string status;  // "PASSED", "FAILED", "SKIPPED" or "INVALID"
  std::string message;
  int64_t cycles = 0;
  double efficiency = 0;
};
Summary run_on_model(const Case& test, const std::string& chip_name = "910b",
                     const Contract& contract = {});
// With `kernel` in place of the operator's own.
Summary run_with_kernel(const std::string& fields,
                        const std::function<void(const Launch&)>& kernel);

// The text of the exception that `action` throws, or "nothing was thrown".
std::string thrown_by(const std::function<void()>& action);

}  // namespace optest::testing
