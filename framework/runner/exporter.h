#pragma once

#include <memory>
#include <string>
#include <vector>

#include "optest/runner/case_runner.h"

namespace optest {

enum class ExportFormat : uint8_t { kNpy, kBin, kHdf5 };
inline constexpr Names<ExportFormat, 3> kExportFormatNames{"format", {"npy", "bin", "h5"}};

// Writes cases out for a device elsewhere: a folder each, with the inputs and the golden.
class Exporter {
 public:
  Exporter(Path root, ExportFormat format, RunOptions options);

  // Returns the case's folder. Throws Unsupported for one that is skipped, and Error for a bad one.
  Path add(const Case& given);
  void write_manifest() const;

 private:
  Path root_;
  ExportFormat format_;
  RunOptions options_;
  std::vector<std::string> entries_;  // of the manifest, as JSON
};

// For each output, absent or not: the reference as doubles, or as integers for an integer output.
// What is not judged is zero.
std::vector<Tensor> compute_goldens(const Call& call);

}  // namespace optest
