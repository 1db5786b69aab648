#include "optest/io/tensor_file.h"

#include <algorithm>
#include <climits>
#include <vector>

#include "optest/base/error.h"
#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/io/hdf5.h"
#include "optest/io/numpy.h"
#include "optest/io/onnx.h"
#include "optest/io/packed.h"
#include "optest/io/reading.h"
#include "optest/io/safetensors.h"
#include "optest/io/stated_type.h"
#include "optest/tensor/fractal.h"

namespace optest {
namespace {

enum class Format : uint8_t { kRaw, kNpy, kZip, kHdf5, kSafetensors, kOnnx, kPickle };

Format format_of_file(const TensorFile& file, std::string_view bytes) {
  const std::string extension = lowercase(file.path.extension().string());
  if (bytes.starts_with(kNpyMagic)) return Format::kNpy;
  if (bytes.starts_with("\x89HDF\r\n\x1A\n")) return Format::kHdf5;
  if (looks_like_safetensors(bytes)) return Format::kSafetensors;
  if (extension == ".pt" || extension == ".pth") return Format::kPickle;
  if (bytes.starts_with("PK\x03\x04")) return Format::kZip;
  // The reader that the name promises can best say what is wrong.
  if (extension == ".npy") return Format::kNpy;
  if (extension == ".npz") return Format::kZip;
  if (extension == ".h5" || extension == ".hdf5") return Format::kHdf5;
  if (extension == ".pb" && !file.raw) return Format::kOnnx;
  return extension == ".safetensors" ? Format::kSafetensors : Format::kRaw;
}

Tensor load_raw(const TensorFile& file, const std::shared_ptr<Storage>& bytes) {
  if (!file.raw) {
    throw Error("has no header, so it needs its type and shape: {}:float16:128x64",
                file.path.filename().string());
  }
  if (!file.fractal) return view_raw(bytes, 0, bytes->size(), *file.raw);
  // Flat at first, as the fractals have one more axis than a tensor may.
  const Layout layout = Layout::dense(fractal_shape(*file.raw));
  const Tensor fractals =
      view_raw(bytes, 0, bytes->size(), {file.raw->dtype, {layout.size()}}).with_layout(layout);
  Tensor matrix = Tensor::empty(file.raw->dtype, file.raw->shape);
  from_fractals(fractals, matrix);
  return matrix;
}

LoadedTensor load_as(const TensorFile& file, const std::shared_ptr<Storage>& bytes) {
  const std::optional<DType> hint =
      file.raw ? file.raw->dtype : (file.stated_dtype ? file.stated_dtype : file.dtype_hint);
  switch (format_of_file(file, bytes->text())) {
    case Format::kNpy:
      return parse_npy(bytes, hint);
    case Format::kZip:
      return parse_npz(bytes, file.name, hint);
    case Format::kHdf5:
      return Hdf5Reader(file.path).read(file.name, hint);
    case Format::kSafetensors:
      return {parse_safetensors(bytes, file.name)};
    case Format::kOnnx:
      return {parse_onnx_tensor(bytes->text())};
    case Format::kPickle:
      if (!pt_file_reader()) refuse_pickle(file.path.string());
      return {pt_file_reader()(file.path, file.name)};
    case Format::kRaw:
      break;
  }
  return {load_raw(file, bytes)};
}

// Moves a last ":TYPE" out of the tensor's name, unless the file has a tensor of just that name.
void split_off_type(TensorFile& file, bool has_names) {
  const size_t colon = file.name.rfind(':');
  const std::string last = file.name.substr(colon + 1);
  const DTypes types = known_types();
  const auto named = std::ranges::find(types, last, name_of);
  if (named == types.end()) return;
  if (has_names) {
    try {
      file.spec();
      return;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): loading reports what remains wrong
    }
  }
  file.stated_dtype = *named;
  file.name.resize(colon == std::string::npos ? 0 : colon);
}

}  // namespace

TensorFile TensorFile::parse(std::string_view text, const Path& folder) {
  if (text.size() > size_t{2} * PATH_MAX) {
    throw Error("'{}' is too long for a path", shortened(text, 100));
  }
  // The path may hold colons itself, so the longest start of the text that names a file wins.
  size_t end = text.size();
  std::error_code ignored;
  while (end != std::string_view::npos &&
         !std::filesystem::exists(folder / text.substr(0, end), ignored)) {
    end = end == 0 ? std::string_view::npos : text.rfind(':', end - 1);
  }
  if (end == std::string_view::npos) end = std::min(text.find(':'), text.size());
  TensorFile file{.path = folder / text.substr(0, end)};
  const std::string_view suffix = text.substr(std::min(end + 1, text.size()));
  const std::vector<std::string> parts = split(suffix, ':');
  const std::string extension = lowercase(file.path.extension().string());
  const bool named = extension == ".h5" || extension == ".hdf5" || extension == ".npz" ||
                     extension == ".safetensors" || extension == ".pt" || extension == ".pth";
  if (named || parts.size() < 2) {
    file.name = suffix;
    split_off_type(file, named);
    return file;
  }
  file.fractal = parts.size() == 3 && lowercase(parts[2]) == "nz";
  naming(file.path, [&] {
    if (parts.size() > 2 && !file.fractal) throw Error("only :nz may follow the type and shape");
    file.raw = {parse_dtype(parts[0]), parse_shape(parts[1])};
  });
  return file;
}

LoadedTensor TensorFile::load() const {
  const std::shared_ptr<Storage> bytes = map_file(path);
  return naming(path, [&] {
    LoadedTensor loaded = load_as(*this, bytes);
    if (stated_dtype) loaded.tensor = as_stated_type(loaded.tensor, *stated_dtype);
    if (raw && loaded.tensor.spec() != *raw) {
      throw Error("has a header, which says {} and not {}", loaded.tensor.spec().text(),
                  raw->text());
    }
    if (!loaded.note.empty()) loaded.note = fmt::format("{}: {}", path.string(), loaded.note);
    return loaded;
  });
}

TensorSpec TensorFile::spec() const {
  const std::shared_ptr<Storage> bytes = map_file(path);
  const Format format = format_of_file(*this, bytes->text());
  // The other formats are only mapped when they load.
  if (raw || stated_dtype || (format != Format::kHdf5 && format != Format::kZip)) {
    return load().tensor.spec();
  }
  return naming(path, [&] {
    return format == Format::kZip ? npz_spec(bytes, name, dtype_hint)
                                  : Hdf5Reader(path).spec(name, dtype_hint);
  });
}

std::string TensorFile::text() const {
  if (!raw) {
    const std::string tensor = name.empty() ? path.string() : path.string() + ":" + name;
    return stated_dtype ? fmt::format("{}:{}", tensor, name_of(*stated_dtype)) : tensor;
  }
  return fmt::format("{}:{}:{}{}", path.string(), name_of(raw->dtype), shape_text(raw->shape),
                     fractal ? ":nz" : "");
}

void write_tensor(const Path& path, const Tensor& tensor) {
  write_file(path, path.extension() == ".npy" ? npy_header(tensor.spec()) + pack(tensor)
                                              : pack_raw(tensor));
}

}  // namespace optest
