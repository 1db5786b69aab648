#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "optest/io/tensor_file.h"
#include "optest/judge/judge.h"
#include "optest/op/operator.h"
#include "optest/suite/placement.h"

namespace optest {

// Values that are given rather than drawn: in a file, or already in memory.
struct StoredValues {
  std::optional<TensorFile> file;
  Tensor tensor;

  bool present() const { return file || tensor.present(); }
  Tensor load() const { return file ? file->load().tensor : tensor; }
};

struct CaseInput {
  std::optional<TensorSpec> spec;  // none for an absent input
  Placement placement;
  // Without either of these, the operator's usual data.
  std::optional<Pattern> pattern;
  StoredValues stored;
  // The values fill the strided storage from end to end, rather than the elements in order.
  bool fills_storage = false;
  uint64_t salt = 0;  // varies the random stream
  std::string name;   // Internal: of the argument, for an ATen operator
};

struct CaseOutput {
  Placement placement;                 // a written argument has that of its input
  std::optional<TensorSpec> declared;  // must be what the operator gives
  StoredValues expected;
  bool absent = false;  // for an optional one
};

class CallRecipe;  // Internal

// One call of one operator, and how to judge it. Every source of cases makes these.
struct Case {
  std::string name;   // see name_case
  std::string label;  // the author's own, which ends the name
  Path file;
  int line = 0;
  std::vector<std::string> tags;
  std::string skip_reason;  // if set, nothing below need be

  const Operator* op = nullptr;
  AttributeTexts attributes;
  std::vector<CaseInput> inputs;
  Placement output;
  std::optional<TensorSpec> declared_output;  // must be what the operator gives
  bool in_place = false;
  npu::Tiling tiling;

  std::optional<Method> method;
  std::vector<StaticThreshold> thresholds;
  StoredValues expected;
  // `expected` came from another device, and serves the static thresholds alone.
  bool expected_is_foreign = false;
  std::optional<Cause> expected_refusal;
  // From someone else's file, where a call that our operator refuses is skipped and no error.
  bool imported = false;
  // Whether a failure is diagnosed, and a pass tested for weakness.
  bool explain = true;
  // `output`, `declared_output` and `expected` are about the first output, and these about the
  // rest. `output_at` and `set_output` treat all alike.
  std::vector<CaseOutput> more_outputs;
  Sizes sizes;  // from which the shapes were made, if the operator has a size model
  // Internal: makes the call, for a case whose inputs come from running a user's function.
  std::shared_ptr<const CallRecipe> recipe;
  uint64_t calls = 0;  // how often a model makes it, if that is known
  // Internal: what was made of an ATen case, so that it can be run again as it stands.
  std::shared_ptr<const MadeCall> made;

  std::string source() const;  // "FILE:LINE"
  std::vector<std::optional<TensorSpec>> input_specs() const;
  CaseOutput output_at(size_t index) const;
  void set_output(size_t index, CaseOutput given);
  std::vector<size_t> absent_outputs() const;
  // The input whose memory that output shares, because it is written or the case runs in place.
  std::optional<size_t> input_under(size_t output_index) const;
  const Placement& output_placement(size_t index = 0) const;
};

// Sets `name` from what the case is, as in "sum/float16/33x257/axis=0/tile=8x64/tails". Where the
// case came from and which others there are play no part.
void name_case(Case& test);

// What reading files gave.
struct Suite {
  std::vector<Case> cases;
  std::vector<std::string> errors;  // each names its file and line
};

inline constexpr size_t kMaxCases = 1'000'000;

}  // namespace optest
