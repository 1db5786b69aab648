#include "optest/io/hdf5.h"

#include <hdf5.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <mutex>

#include "optest/base/integers.h"
#include "optest/io/hdf5_types.h"
#include "optest/io/packed.h"
#include "optest/io/reading.h"
#include "optest/io/stated_type.h"
#include "optest/tensor/limits.h"

namespace optest {
namespace {

constexpr int64_t kMaxGroupNesting = 64;
// Of a dataset of a narrow type, which HDF5 holds as opaque bytes.
constexpr const char* kTypeAttribute = "optest_dtype";

// To be held during every call of the library.
[[nodiscard]] std::unique_lock<std::recursive_mutex> enter_library() {
  static std::recursive_mutex mutex;
  std::unique_lock lock(mutex);
  // Failures become our own messages. A thread-safe build keeps this setting for each thread.
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  // A file's filters must never make the library load a plugin.
  H5PLset_loading_state(0);
  return lock;
}

// The library does not tell the two apart.
std::string damaged_or_too_new() {
  return fmt::format(
      "damaged, or needs a later HDF5 than this {}.{} (as h5py's libver=\"latest\" may)",
      H5_VERS_MAJOR, H5_VERS_MINOR);
}

hid_t open_file(const Path& path) {
  const auto lock = enter_library();
  return H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
}

hid_t create_file(const Path& path) {
  const auto lock = enter_library();
  return H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
}

struct Listing {
  std::vector<std::string> datasets;
  bool too_deep = false;
};

herr_t list_link(hid_t group, const char* name, const H5L_info_t* link, void* state) {
  Listing& listing = *static_cast<Listing*>(state);
  // The library's walk is recursive.
  listing.too_deep = std::ranges::count(std::string_view(name), '/') > kMaxGroupNesting;
  if (listing.too_deep) return -1;
  if (link->type != H5L_TYPE_HARD) return 0;
  const hid_t object = H5Oopen(group, name, H5P_DEFAULT);
  if (object < 0) return -1;
  if (H5Iget_type(object) == H5I_DATASET) listing.datasets.emplace_back(name);
  return H5Oclose(object);
}

// The library asks this before it opens the target of an external link.
herr_t refuse_link(const char* /*file*/, const char* /*group*/, const char* /*target_file*/,
                   const char* /*target*/, unsigned* /*flags*/, hid_t /*access*/, void* met) {
  *static_cast<bool*>(met) = true;
  return -1;
}

Dims shape_of(hid_t dataset) {
  const Hdf5Handle space(H5Dget_space(dataset), "holds a dataset without a shape");
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  const int rank = H5Sget_simple_extent_dims(*space, extents.data(), nullptr);
  if (rank < 0 || H5Sget_simple_extent_type(*space) == H5S_NULL) {
    throw Error("holds a dataset without a shape");
  }
  Dims shape(extents.begin(), extents.begin() + rank);
  require_legal_shape(shape);
  return shape;
}

void require_readable(hid_t creation, const std::string& name) {
  if (H5Pget_external_count(creation) > 0 || H5Pget_layout(creation) == H5D_VIRTUAL) {
    throw Error("{} keeps its data in other files, which are not opened", name);
  }
  for (int i = 0; i < H5Pget_nfilters(creation); ++i) {
    std::array<char, 64> label{};
    size_t no_values = 0;
    const H5Z_filter_t filter = H5Pget_filter2(creation, i, nullptr, &no_values, nullptr,
                                               label.size(), label.data(), nullptr);
    if (H5Zfilter_avail(filter) <= 0) {
      throw Error(
          "{} needs the filter '{}' ({}), which this HDF5 lacks; save it with compression=\"gzip\"",
          name, label.data(), filter);
    }
  }
}

// In bytes. The library unpacks a chunk whole, and one may be larger than its dataset.
uint64_t chunk_size(hid_t creation, DType dtype) {
  if (H5Pget_layout(creation) != H5D_CHUNKED) return 0;
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  const int rank = std::max(H5Pget_chunk(creation, H5S_MAX_RANK, extents.data()), 0);
  return checked_mul(element_count({extents.begin(), extents.begin() + rank}), size_of(dtype));
}

// A dataset that is safe to read.
struct Dataset {
  Dataset(hid_t file, const std::string& path, const std::optional<DType>& hint)
      : handle(H5Dopen2(file, path.c_str(), H5P_DEFAULT), "is damaged"),
        type(H5Dget_type(*handle), "is damaged") {
    const Hdf5Handle creation(H5Dget_create_plist(*handle), "is damaged");
    // First, as even asking a virtual dataset for its shape can open other files.
    require_readable(*creation, path);
    spec = {dtype_of_hdf5(*type, hint, note), shape_of(*handle)};
    hsize_t file_size = 0;
    H5Fget_filesize(file, &file_size);
    require_plausible_size(spec.size() * size_of(spec.dtype), file_size);
    require_plausible_size(chunk_size(*creation, spec.dtype), file_size);
  }

  Hdf5Handle handle;
  Hdf5Handle type;
  TensorSpec spec;
  std::string note;
};

std::optional<DType> own_type_or(const Hdf5Reader& file, const std::string& dataset,
                                 const std::optional<DType>& hint) {
  const std::optional<std::string> name = file.attribute(dataset, kTypeAttribute);
  return name ? parse_dtype(*name) : hint;
}

const char* group_path(const std::string& group) { return group.empty() ? "/" : group.c_str(); }

}  // namespace

Hdf5Handle::Hdf5Handle(int64_t id, const std::string& failure) : id_(id) {
  if (id < 0) throw Error("{}", failure);
}

Hdf5Handle::~Hdf5Handle() {
  const auto lock = enter_library();
  H5Idec_ref(id_);
}

Hdf5Reader::Hdf5Reader(const Path& path)
    : file_(open_file(path),
            "can't be opened as HDF5: it is being written, " + damaged_or_too_new()) {}

std::vector<std::string> Hdf5Reader::datasets() const {
  const auto lock = enter_library();
  Listing listing;
  const bool whole = H5Lvisit(*file_, H5_INDEX_NAME, H5_ITER_INC, list_link, &listing) >= 0;
  if (listing.too_deep) {
    throw Error("its groups nest deeper than the limit of {}", kMaxGroupNesting);
  }
  if (!whole) throw Error("is {}", damaged_or_too_new());
  return listing.datasets;
}

bool Hdf5Reader::has_dataset(const std::string& name) const {
  const auto lock = enter_library();
  const Hdf5Handle access(H5Pcreate(H5P_LINK_ACCESS), "can't be searched");
  bool external = false;
  if (H5Pset_elink_cb(*access, refuse_link, &external) < 0) throw Error("can't be searched");
  const hid_t found = H5Oopen(*file_, name.c_str(), *access);
  if (external) throw Error("{} is a link to another file, which is not opened", name);
  if (found < 0) return false;
  const Hdf5Handle object(found, "is damaged");
  return H5Iget_type(*object) == H5I_DATASET;
}

std::string Hdf5Reader::resolve(const std::string& name) const {
  const std::string path = name.starts_with('/') ? name.substr(1) : name;
  // Listing costs a visit to every object, so it is left for when the name is of no use.
  return !path.empty() && has_dataset(path) ? path : choose_name(datasets(), path);
}

TensorSpec Hdf5Reader::spec(const std::string& name, const std::optional<DType>& hint) const {
  const auto lock = enter_library();
  const std::string path = resolve(name);
  return Dataset(*file_, path, own_type_or(*this, path, hint)).spec;
}

LoadedTensor Hdf5Reader::read(const std::string& name, const std::optional<DType>& hint) const {
  const auto lock = enter_library();
  const std::string path = resolve(name);
  const Dataset dataset(*file_, path, own_type_or(*this, path, hint));
  const Tensor tensor = Tensor::empty(dataset.spec.dtype, dataset.spec.shape);
  // Chunks that were never written leave the buffer as it is, if there is no fill value.
  std::memset(tensor.data(), 0, tensor.storage()->size());
  // Read as stored: the library's own conversions would not keep every bit.
  if (H5Dread(*dataset.handle, *dataset.type, H5S_ALL, H5S_ALL, H5P_DEFAULT, tensor.data()) < 0) {
    throw Error("{} is damaged", path);
  }
  if (H5Tget_order(*dataset.type) == H5T_ORDER_BE) swap_byte_order(tensor);
  require_low_nibbles(tensor);
  return {tensor, dataset.note};
}

std::optional<std::string> Hdf5Reader::attribute(const std::string& group,
                                                 const std::string& name) const {
  const auto lock = enter_library();
  if (H5Aexists_by_name(*file_, group_path(group), name.c_str(), H5P_DEFAULT) <= 0) {
    return std::nullopt;
  }
  const std::string failure = fmt::format("its attribute '{}' is not one string", name);
  const Hdf5Handle handle(
      H5Aopen_by_name(*file_, group_path(group), name.c_str(), H5P_DEFAULT, H5P_DEFAULT), failure);
  const Hdf5Handle type(H5Aget_type(*handle), failure);
  const Hdf5Handle space(H5Aget_space(*handle), failure);
  if (H5Tget_class(*type) != H5T_STRING || H5Sget_simple_extent_npoints(*space) != 1) {
    throw Error("{}", failure);
  }
  if (H5Tis_variable_str(*type) <= 0) {
    std::string text(H5Tget_size(*type), '\0');
    if (H5Aread(*handle, *type, text.data()) < 0) throw Error("{}", failure);
    return text.substr(0, text.find('\0'));
  }
  char* characters = nullptr;
  if (H5Aread(*handle, *type, static_cast<void*>(&characters)) < 0) throw Error("{}", failure);
  std::string text = characters != nullptr ? characters : "";
  H5free_memory(characters);
  return text;
}

Hdf5Writer::Hdf5Writer(const Path& path)
    : file_(create_file(path), "the HDF5 file can't be created") {}

void Hdf5Writer::write(const std::string& name, const Tensor& tensor) {
  const Tensor dense = tensor.layout().is_dense() ? tensor : tensor.clone();
  const auto lock = enter_library();
  const std::string failure = fmt::format("the dataset {} can't be written", name);
  const std::vector<hsize_t> extents(tensor.shape().begin(), tensor.shape().end());
  const Hdf5Handle space(
      H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr), failure);
  const Hdf5Handle type(make_hdf5_type(tensor.dtype()), failure);
  const Hdf5Handle links(H5Pcreate(H5P_LINK_CREATE), failure);
  H5Pset_create_intermediate_group(*links, 1);
  const Hdf5Handle dataset(
      H5Dcreate2(*file_, name.c_str(), *type, *space, *links, H5P_DEFAULT, H5P_DEFAULT), failure);
  if (H5Dwrite(*dataset, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, dense.data()) < 0) {
    throw Error("{}", failure);
  }
  if (is_narrow(tensor.dtype())) {
    set_attribute(name, kTypeAttribute, std::string(name_of(tensor.dtype())));
  }
}

void Hdf5Writer::set_attribute(const std::string& group, const std::string& name,
                               const std::string& value) {
  const auto lock = enter_library();
  const std::string failure = fmt::format("the attribute {} can't be written", name);
  const Hdf5Handle type(H5Tcopy(H5T_C_S1), failure);
  H5Tset_size(*type, H5T_VARIABLE);
  H5Tset_cset(*type, H5T_CSET_UTF8);
  const Hdf5Handle space(H5Screate(H5S_SCALAR), failure);
  const Hdf5Handle handle(H5Acreate_by_name(*file_, group_path(group), name.c_str(), *type, *space,
                                            H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT),
                          failure);
  const char* characters = value.c_str();
  if (H5Awrite(*handle, *type, static_cast<const void*>(&characters)) < 0) {
    throw Error("{}", failure);
  }
}

void Hdf5Writer::flush() {
  const auto lock = enter_library();
  if (H5Fflush(*file_, H5F_SCOPE_GLOBAL) < 0) throw Error("the HDF5 file can't be written");
}

}  // namespace optest
