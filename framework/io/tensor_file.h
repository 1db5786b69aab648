#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "optest/io/file.h"
#include "optest/tensor/tensor.h"

namespace optest {

struct LoadedTensor {
  Tensor tensor;
  std::string note;  // anything that had to be assumed
};

// One tensor in a file: x.npy, x.bin:float16:128x64[:nz], or x.h5[:NAME], and .npz and
// .safetensors alike. The format is told by content, and the file is mapped where it allows.
struct TensorFile {
  Path path;
  std::string name;
  std::optional<TensorSpec> raw;  // what a headerless file holds
  bool fractal = false;
  std::optional<DType> dtype_hint;  // for a type that the format has no name for
  // As in x.npy:bfloat16. The file must hold this type: as it is, as its bits, or widened.
  std::optional<DType> stated_dtype;

  // A relative path starts from `folder`. These throw Error, naming the file.
  static TensorFile parse(std::string_view text, const Path& folder = {});
  LoadedTensor load() const;
  // Without reading the elements, where the format allows.
  TensorSpec spec() const;

  std::string text() const;
};

// As .npy, or for any other extension as raw bytes.
void write_tensor(const Path& path, const Tensor& tensor);

}  // namespace optest
