#include "optest/io/hdf5.h"

#include <hdf5.h>

#include <algorithm>
#include <array>
#include <utility>

#include "optest/base/error.h"
#include "optest/io/packed.h"

namespace optest {
namespace {

// Failures become our own messages, and a file's filters never make the library load a plugin.
void configure_library() {
  H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  H5PLset_loading_state(0);
}

hid_t open_file(const Path& path) {
  configure_library();
  return H5Fopen(path.c_str(), H5F_ACC_RDONLY, H5P_DEFAULT);
}

hid_t create_file(const Path& path) {
  configure_library();
  return H5Fcreate(path.c_str(), H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT);
}

herr_t collect_dataset(hid_t group, const char* name, const H5L_info_t* link, void* names) {
  if (link->type != H5L_TYPE_HARD) return 0;
  const hid_t object = H5Oopen(group, name, H5P_DEFAULT);
  if (object < 0) return -1;
  if (H5Iget_type(object) == H5I_DATASET) {
    static_cast<std::vector<std::string>*>(names)->emplace_back(name);
  }
  return H5Oclose(object);
}

DType dtype_of(hid_t type, const std::optional<DType>& hint, std::string& note) {
  const auto bytes = static_cast<int64_t>(H5Tget_size(type));
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_OPAQUE && bytes == 2) return opaque_pair_type(hint, note);
  if (kind == H5T_ENUM && bytes == 1 && H5Tget_nmembers(type) == 2) return DType::kBool;
  size_t unused = 0;
  size_t fraction_bits = 0;
  if (kind == H5T_FLOAT) H5Tget_fields(type, &unused, &unused, &unused, &unused, &fraction_bits);
  for (const DType dtype : all_types()) {
    const bool as_float = kind == H5T_FLOAT && is_float(dtype) &&
                          std::cmp_equal(format_of(dtype).fraction_bits, fraction_bits);
    const bool as_integer = kind == H5T_INTEGER && is_integer(dtype) &&
                            is_signed(dtype) == (H5Tget_sign(type) == H5T_SGN_2);
    if (size_of(dtype) == bytes && (as_float || as_integer)) return dtype;
  }
  throw Error("holds a dataset whose elements are not real numbers or bool");
}

hid_t make_type(DType dtype) {
  if (dtype == DType::kBFloat16) return H5Tcreate(H5T_OPAQUE, 2);
  if (dtype == DType::kBool) {
    const hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    const std::array<int8_t, 2> values = {0, 1};
    H5Tenum_insert(type, "FALSE", values.data());
    H5Tenum_insert(type, "TRUE", &values[1]);
    return type;
  }
  if (is_float(dtype)) {
    const hid_t type = H5Tcopy(dtype == DType::kFloat64 ? H5T_IEEE_F64LE : H5T_IEEE_F32LE);
    if (dtype == DType::kFloat16) {
      H5Tset_fields(type, 15, 10, 5, 0, 10);
      H5Tset_size(type, 2);
      H5Tset_ebias(type, 15);
    }
    return type;
  }
  const hid_t type = H5Tcopy(is_signed(dtype) ? H5T_STD_I8LE : H5T_STD_U8LE);
  H5Tset_precision(type, 8 * size_of(dtype));
  return type;
}

Dims shape_of(hid_t dataset) {
  const Hdf5Handle space(H5Dget_space(dataset), "holds a dataset without a shape");
  std::array<hsize_t, H5S_MAX_RANK> extents{};
  const int rank = H5Sget_simple_extent_dims(*space, extents.data(), nullptr);
  if (rank < 0 || std::cmp_greater(rank, kMaxRank) ||
      H5Sget_simple_extent_type(*space) == H5S_NULL) {
    throw Error("holds a dataset whose rank is not 0 to {}", kMaxRank);
  }
  return {extents.begin(), extents.begin() + rank};
}

void require_readable(hid_t dataset, const std::string& name) {
  const Hdf5Handle creation(H5Dget_create_plist(dataset), "is damaged");
  if (H5Pget_external_count(*creation) > 0 || H5Pget_layout(*creation) == H5D_VIRTUAL) {
    throw Error("{} keeps its data in other files, which are not opened", name);
  }
  for (int i = 0; i < H5Pget_nfilters(*creation); ++i) {
    std::array<char, 64> label{};
    size_t no_values = 0;
    const H5Z_filter_t filter = H5Pget_filter2(*creation, i, nullptr, &no_values, nullptr,
                                               label.size(), label.data(), nullptr);
    if (H5Zfilter_avail(filter) <= 0) {
      throw Error(
          "{} needs the filter '{}' ({}), which this HDF5 lacks; save it with compression=\"gzip\"",
          name, label.data(), filter);
    }
  }
}

const char* group_path(const std::string& group) { return group.empty() ? "/" : group.c_str(); }

}  // namespace

Hdf5Handle::Hdf5Handle(int64_t id, const std::string& failure) : id_(id) {
  if (id < 0) throw Error("{}", failure);
}

Hdf5Handle::~Hdf5Handle() { H5Idec_ref(id_); }

Hdf5Reader::Hdf5Reader(const Path& path)
    : file_(open_file(path), "can't be opened as HDF5: it is missing, damaged or being written") {}

std::vector<std::string> Hdf5Reader::datasets() const {
  std::vector<std::string> names;
  if (H5Lvisit(*file_, H5_INDEX_NAME, H5_ITER_INC, collect_dataset, &names) < 0) {
    throw Error("is a damaged HDF5 file");
  }
  return names;
}

bool Hdf5Reader::has_dataset(const std::string& name) const {
  for (size_t end = 0; end != std::string::npos;) {
    end = name.find('/', end + 1);
    H5L_info_t link;
    if (H5Lget_info(*file_, name.substr(0, end).c_str(), &link, H5P_DEFAULT) < 0 ||
        link.type != H5L_TYPE_HARD) {
      return false;
    }
  }
  const Hdf5Handle object(H5Oopen(*file_, name.c_str(), H5P_DEFAULT), "is damaged");
  return H5Iget_type(*object) == H5I_DATASET;
}

std::string Hdf5Reader::resolve(const std::string& name) const {
  const std::string path = name.starts_with('/') ? name.substr(1) : name;
  // Listing costs a visit to every object, so it is left for when the name is of no use.
  return !path.empty() && has_dataset(path) ? path : choose_name(datasets(), path);
}

TensorSpec Hdf5Reader::spec(const std::string& name, const std::optional<DType>& hint) const {
  const Hdf5Handle dataset(H5Dopen2(*file_, resolve(name).c_str(), H5P_DEFAULT), "is damaged");
  const Hdf5Handle type(H5Dget_type(*dataset), "is damaged");
  std::string note;
  return {dtype_of(*type, hint, note), shape_of(*dataset)};
}

LoadedTensor Hdf5Reader::read(const std::string& name, const std::optional<DType>& hint) const {
  const std::string path = resolve(name);
  const Hdf5Handle dataset(H5Dopen2(*file_, path.c_str(), H5P_DEFAULT), "is damaged");
  const Hdf5Handle type(H5Dget_type(*dataset), "is damaged");
  require_readable(*dataset, path);
  LoadedTensor loaded;
  loaded.tensor = Tensor::empty(dtype_of(*type, hint, loaded.note), shape_of(*dataset));
  // Read as stored: the library's own conversions would not keep every bit.
  if (H5Dread(*dataset, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, loaded.tensor.data()) < 0) {
    throw Error("{} is damaged", path);
  }
  if (H5Tget_order(*type) == H5T_ORDER_BE) swap_byte_order(loaded.tensor);
  return loaded;
}

std::optional<std::string> Hdf5Reader::attribute(const std::string& group,
                                                 const std::string& name) const {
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
  const std::string failure = fmt::format("the dataset {} can't be written", name);
  const std::vector<hsize_t> extents(tensor.shape().begin(), tensor.shape().end());
  const Hdf5Handle space(
      H5Screate_simple(static_cast<int>(extents.size()), extents.data(), nullptr), failure);
  const Hdf5Handle type(make_type(tensor.dtype()), failure);
  const Hdf5Handle links(H5Pcreate(H5P_LINK_CREATE), failure);
  H5Pset_create_intermediate_group(*links, 1);
  const Hdf5Handle dataset(
      H5Dcreate2(*file_, name.c_str(), *type, *space, *links, H5P_DEFAULT, H5P_DEFAULT), failure);
  const Tensor dense = tensor.layout().is_dense() ? tensor : tensor.clone();
  if (H5Dwrite(*dataset, *type, H5S_ALL, H5S_ALL, H5P_DEFAULT, dense.data()) < 0) {
    throw Error("{}", failure);
  }
}

void Hdf5Writer::set_attribute(const std::string& group, const std::string& name,
                               const std::string& value) {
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
  if (H5Fflush(*file_, H5F_SCOPE_GLOBAL) < 0) throw Error("the HDF5 file can't be written");
}

}  // namespace optest
