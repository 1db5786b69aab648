#pragma once

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "optest/check/generate/generate.h"

namespace optest {

// Internal: fits generated cases to what a kernel takes, by its contract and its signature.
class Fitter {
 public:
  Fitter(const Operator& op, DType dtype, const Generation& generation)
      : op_(op), dtype_(dtype), generation_(generation) {}

  // A kernel that does not take the plainest call is not there, and needs no more questions.
  // No answer if the case is illegal without its optional inputs.
  std::optional<bool> is_lacking(Case plain) const;
  bool is_taken(const Case& test);
  // Moves the case inside the contract, and leaves out optional inputs that the kernel lacks.
  bool fit(Case& test);

  struct Rejection {
    std::string reason;
    std::string example;  // what the operator said, if it was the operator
  };
  // For a case that did not fit. Nothing if the operator refuses a probe that it listed itself,
  // as families list some that only a few of their operators take.
  std::optional<Rejection> rejection_of(const Case& test) const;

 private:
  bool is_offered(const Case& test, const Signature& signature);

  const Operator& op_;
  DType dtype_;
  const Generation& generation_;
  std::map<std::pair<AttributeTexts, Dims>, bool> offered_;
};

}  // namespace optest
