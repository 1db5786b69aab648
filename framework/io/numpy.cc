#include "optest/io/numpy.h"

#include <zip.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "optest/base/integers.h"
#include "optest/base/text.h"
#include "optest/io/packed.h"

namespace optest {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";

std::string type_code(DType dtype) {
  if (dtype == DType::kBFloat16) return "V2";
  return fmt::format("{}{}", "biuf"[static_cast<size_t>(format_of(dtype).kind)], size_of(dtype));
}

std::string_view unquoted(std::string_view text) {
  text = trim(text);
  const bool quoted = text.size() >= 2 && (text[0] == '\'' || text[0] == '"');
  return quoted ? text.substr(1, text.size() - 2) : text;
}

// The header is a Python dictionary, such as {'descr': '<f4', 'shape': (3, 4), }.
std::string header_value(std::string_view header, std::string_view key) {
  header = trim(header);
  if (header.starts_with('{') && header.ends_with('}')) {
    for (const std::string& entry : split(header.substr(1, header.size() - 2), ',')) {
      const size_t colon = entry.find(':');
      if (colon != std::string::npos && unquoted(std::string_view(entry).substr(0, colon)) == key) {
        return std::string(unquoted(std::string_view(entry).substr(colon + 1)));
      }
    }
  }
  throw Error("its .npy header has no '{}'", key);
}

DType parse_descr(const std::string& descr, const std::optional<DType>& hint, std::string& note) {
  const std::string code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code == "V2") return opaque_pair_type(hint, note);
  for (const DType dtype : all_types()) {
    if (type_code(dtype) == code) return dtype;
  }
  if (code.starts_with('O')) throw Error("holds Python objects, which are never unpickled");
  throw Error("holds the NumPy type {}, which is not a real number or bool", descr);
}

Dims parse_tuple(std::string tuple) {
  std::erase_if(tuple, [](char c) { return c == ' ' || c == 'L'; });
  if (tuple.ends_with(",)")) tuple.erase(tuple.size() - 2, 1);
  return parse_shape(tuple);
}

}  // namespace

LoadedTensor parse_npy(const std::shared_ptr<Storage>& bytes, const std::optional<DType>& hint) {
  const std::string_view file = bytes->text();
  if (!file.starts_with(kMagic) || file.size() < 12) throw Error("is not a .npy file");
  const auto version = static_cast<unsigned char>(file[6]);
  if (version < 1 || version > 3) throw Error("has .npy version {}; 1 to 3 are known", version);
  const size_t start = version == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, &file[8], start - 8);
  if (length > file.size() - start) throw Error("ends inside its .npy header");
  const std::string_view header = file.substr(start, length);

  LoadedTensor loaded;
  const std::string descr = header_value(header, "descr");
  TensorSpec stored{parse_descr(descr, hint, loaded.note),
                    parse_tuple(header_value(header, "shape"))};
  Dims axes = identity_permutation(stored.rank());
  if (parse_bool(header_value(header, "fortran_order"))) std::ranges::reverse(axes);
  stored.shape = select(stored.shape, axes);
  const auto offset = static_cast<int64_t>(start + length);
  const Tensor tensor = view_packed(bytes, offset, bytes->size() - offset, stored);
  if (descr.starts_with('>')) swap_byte_order(tensor);
  loaded.tensor = tensor.permute(axes);
  return loaded;
}

LoadedTensor parse_npz(const std::shared_ptr<Storage>& bytes, const std::string& name,
                       const std::optional<DType>& hint) {
  zip_source_t* source = zip_source_buffer_create(bytes->data(), bytes->size(), 0, nullptr);
  const std::unique_ptr<zip_t, decltype(&zip_discard)> archive(
      zip_open_from_source(source, ZIP_RDONLY, nullptr), zip_discard);
  if (!archive) {
    zip_source_free(source);
    throw Error("is not a whole .npz archive");
  }
  std::vector<std::string> names;
  for (zip_int64_t i = 0; i < zip_get_num_entries(archive.get(), 0); ++i) {
    const char* entry = zip_get_name(archive.get(), i, 0);
    const std::string_view file = entry != nullptr ? entry : "";
    if (file.ends_with(".npy")) names.emplace_back(file.substr(0, file.size() - 4));
  }
  const std::string entry = choose_name(names, name) + ".npy";
  zip_stat_t status;
  const std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file(
      zip_fopen(archive.get(), entry.c_str(), 0), zip_fclose);
  if (!file || zip_stat(archive.get(), entry.c_str(), 0, &status) != 0) {
    throw Error("{}: {}", entry, zip_strerror(archive.get()));
  }
  // Deflate can't shrink data by more than 1032 to 1, so a greater claim is a lie.
  if (status.size / 1032 > static_cast<uint64_t>(bytes->size())) {
    throw Error("{} claims {} bytes, more than the archive can hold", entry, status.size);
  }
  const std::shared_ptr<Storage> contents = Storage::allocate(static_cast<int64_t>(status.size));
  char beyond = 0;  // Reading on to the end is what checks the CRC.
  if (zip_fread(file.get(), contents->data(), status.size) != contents->size() ||
      zip_fread(file.get(), &beyond, 1) != 0) {
    throw Error("{} is damaged: {}", entry, zip_file_strerror(file.get()));
  }
  return parse_npy(contents, hint);
}

std::string npy_header(const TensorSpec& spec) {
  std::string header =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  type_code(spec.dtype), list_text(spec.shape), spec.rank() == 1 ? "," : "");
  header.resize(round_up(std::ssize(header) + 11, 64) - 11, ' ');
  header += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(header.size() & 0xFF),
                                          static_cast<char>(header.size() >> 8)};
  return std::string(kMagic) + version_and_length + header;
}

}  // namespace optest
