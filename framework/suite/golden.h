#pragma once

#include <string>
#include <vector>

#include "optest/suite/case.h"

// HDF5 goldens. A golden is a group that holds a dataset for each input, named as the operator
// names it, `output` for the first output and `output_NAME` for any other. Its string attributes
// `op` and `attributes` describe the call.

namespace optest {

inline constexpr const char* kGoldenOutput = "output";

// A case for each golden at or under `where.name`. With `op`, only those that name that
// operator, or none.
std::vector<Case> read_goldens(const TensorFile& where, const Operator* op);

// One golden, at the root of a new file. `expected` has each output, absent or not.
void write_golden(const Path& path, const Call& call, const AttributeTexts& attributes,
                  const std::vector<Tensor>& expected);

}  // namespace optest
