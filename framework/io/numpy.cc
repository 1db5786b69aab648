#include "optest/io/numpy.h"

#include <zip.h>

#include <algorithm>
#include <cstring>
#include <vector>

#include "optest/base/integers.h"
#include "optest/base/text.h"
#include "optest/io/packed.h"
#include "optest/io/reading.h"
#include "optest/io/stated_type.h"

namespace optest {
namespace {

// All that version 1 can hold. NumPy itself refuses more than 10,000 unless it is told otherwise.
constexpr size_t kMaxHeaderBytes = 65535;
constexpr size_t kMaxPreambleBytes = 12;

std::string type_code(DType dtype) {
  if (is_missing_from_numpy(dtype)) return fmt::format("V{}", size_of(dtype));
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
  if (code == "V1") return opaque_byte_type(hint);
  if (code == "f1") return DType::kFloat8E5M2;  // the one that ml_dtypes calls a float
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

struct Header {
  TensorSpec spec;
  bool big_endian = false;
  bool fortran_order = false;
  int64_t data_offset = 0;
  std::string note;
};

// `start` holds at least the header, of a file of `file_size` bytes.
Header parse_header(std::string_view start, int64_t file_size, const std::optional<DType>& hint) {
  if (!start.starts_with(kNpyMagic) || start.size() < kMaxPreambleBytes) {
    throw Error("is not a .npy file");
  }
  const auto version = static_cast<unsigned char>(start[6]);
  if (version < 1 || version > 3) throw Error("has .npy version {}; 1 to 3 are known", version);
  const size_t preamble = version == 1 ? 10 : 12;
  uint32_t length = 0;
  std::memcpy(&length, &start[8], preamble - 8);
  if (length > kMaxHeaderBytes) {
    throw Error("has a .npy header of {} bytes; the limit is {}", length, kMaxHeaderBytes);
  }
  if (length > start.size() - preamble) throw Error("ends inside its .npy header");
  const std::string_view dictionary = start.substr(preamble, length);

  Header header;
  const std::string descr = header_value(dictionary, "descr");
  header.spec = {parse_descr(descr, hint, header.note),
                 parse_tuple(header_value(dictionary, "shape"))};
  header.big_endian = descr.starts_with('>');
  header.fortran_order = parse_bool(header_value(dictionary, "fortran_order"));
  header.data_offset = static_cast<int64_t>(preamble + length);
  require_packed_size(file_size - header.data_offset, header.spec);
  return header;
}

// One .npy file of an archive, opened and read as far as its header.
class ArchivedArray {
 public:
  ArchivedArray(const Storage& bytes, const std::string& name, const std::optional<DType>& hint) {
    zip_source_t* source = zip_source_buffer_create(bytes.data(), bytes.size(), 0, nullptr);
    archive_.reset(zip_open_from_source(source, ZIP_RDONLY, nullptr));
    if (!archive_) {
      zip_source_free(source);
      throw Error("is not a whole .npz archive");
    }
    entry_ = choose_name(array_names(), name) + ".npy";
    zip_stat_t status;
    file_.reset(zip_fopen(archive_.get(), entry_.c_str(), 0));
    if (!file_ || zip_stat(archive_.get(), entry_.c_str(), 0, &status) != 0) {
      throw Error("{}: {}", entry_, zip_strerror(archive_.get()));
    }
    require_plausible_size(status.size, bytes.size());
    size_ = static_cast<int64_t>(status.size);
    start_.resize(std::min<uint64_t>(status.size, kMaxPreambleBytes + kMaxHeaderBytes));
    read(start_.data(), std::ssize(start_));
    spec_ = parse_header(start_, size_, hint).spec;
  }

  const TensorSpec& spec() const { return spec_; }

  std::shared_ptr<Storage> unpack() {
    const std::shared_ptr<Storage> contents = Storage::allocate(size_);
    std::memcpy(contents->data(), start_.data(), start_.size());
    read(contents->data() + start_.size(), size_ - std::ssize(start_));
    char beyond = 0;  // Reading on to the end is what checks the CRC.
    if (zip_fread(file_.get(), &beyond, 1) != 0) fail();
    return contents;
  }

 private:
  std::vector<std::string> array_names() const {
    std::vector<std::string> names;
    bool pickled = false;
    for (zip_int64_t i = 0; i < zip_get_num_entries(archive_.get(), 0); ++i) {
      const char* entry = zip_get_name(archive_.get(), i, 0);
      const std::string_view file = entry != nullptr ? entry : "";
      if (file.ends_with(".npy")) names.emplace_back(file.substr(0, file.size() - 4));
      pickled |= file.ends_with("/data.pkl");
    }
    if (pickled && names.empty()) refuse_pickle("FILE");
    return names;
  }

  void read(void* to, int64_t count) {
    if (count > 0 && zip_fread(file_.get(), to, count) != count) fail();
  }

  [[noreturn]] void fail() const {
    const bool noticed = zip_error_code_zip(zip_file_get_error(file_.get())) != ZIP_ER_OK;
    throw Error("{} is damaged: {}", entry_,
                noticed ? zip_file_strerror(file_.get()) : "its size is not the stated one");
  }

  std::unique_ptr<zip_t, decltype(&zip_discard)> archive_{nullptr, zip_discard};
  std::unique_ptr<zip_file_t, decltype(&zip_fclose)> file_{nullptr, zip_fclose};
  std::string entry_;
  std::string start_;
  int64_t size_ = 0;
  TensorSpec spec_;
};

}  // namespace

LoadedTensor parse_npy(const std::shared_ptr<Storage>& bytes, const std::optional<DType>& hint) {
  const Header header = parse_header(bytes->text(), bytes->size(), hint);
  Dims axes = identity_permutation(header.spec.rank());
  if (header.fortran_order) std::ranges::reverse(axes);
  const Tensor stored = view_packed(bytes, header.data_offset, bytes->size() - header.data_offset,
                                    {header.spec.dtype, select(header.spec.shape, axes)});
  if (header.big_endian) swap_byte_order(stored);
  require_low_nibbles(stored);
  return {stored.permute(axes), header.note};
}

LoadedTensor parse_npz(const std::shared_ptr<Storage>& bytes, const std::string& name,
                       const std::optional<DType>& hint) {
  return parse_npy(ArchivedArray(*bytes, name, hint).unpack(), hint);
}

TensorSpec npz_spec(const std::shared_ptr<Storage>& bytes, const std::string& name,
                    const std::optional<DType>& hint) {
  return ArchivedArray(*bytes, name, hint).spec();
}

std::string npy_header(const TensorSpec& spec) {
  std::string header =
      fmt::format("{{'descr': '<{}', 'fortran_order': False, 'shape': ({}{}), }}",
                  type_code(spec.dtype), list_text(spec.shape), spec.rank() == 1 ? "," : "");
  header.resize(round_up(std::ssize(header) + 11, 64) - 11, ' ');
  header += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(header.size() & 0xFF),
                                          static_cast<char>(header.size() >> 8)};
  return std::string(kNpyMagic) + version_and_length + header;
}

}  // namespace optest
