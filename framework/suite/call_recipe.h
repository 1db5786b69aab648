#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "optest/op/made_call.h"
#include "optest/suite/case.h"

// Internal: a case of `check --reference` holds no tensors, but says how to run the user's
// `inputs`.

namespace optest {

using NamedTexts = std::map<std::string, std::string>;

class CallRecipe {
 public:
  DType dtype = DType::kFloat32;
  NamedTexts sizes;    // and options, as Python prints them
  NamedTexts data;     // a pattern for each draw that is not as usual
  NamedTexts layouts;  // for each argument that is not as `inputs` returned it
  bool dead = false;   // whether NaN fills the elements that the reference never uses
  uint64_t salt = 0;   // varies the random streams

  bool operator==(const CallRecipe&) const = default;
  // As in "float16/tokens=3,width=257/data:weight,x=large/layout:x=stepped".
  std::string text() const;
  static CallRecipe parse(std::string_view text);  // throws Error
};

// A named case of that operator.
Case case_of(const Operator& op, CallRecipe recipe);

// The case with stored inputs, and with an operator that lives in `made`.
struct MadeCase {
  Case test;
  std::shared_ptr<const MadeCall> made;
};

class CallMaker {
 public:
  virtual ~CallMaker() = default;

  // Throws Unsupported for a call that the reference rejects, and Error for one it can't judge.
  virtual MadeCase make(const Case& test, uint64_t seed, const Contract& contract) = 0;
};

}  // namespace optest
