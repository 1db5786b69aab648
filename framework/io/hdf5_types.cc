#include "optest/io/hdf5_types.h"

#include <hdf5.h>

#include <array>
#include <utility>

#include "optest/base/error.h"
#include "optest/io/reading.h"
#include "optest/io/stated_type.h"

namespace optest {
namespace {

bool is_bool(hid_t type) {
  if (H5Tget_size(type) != 1 || H5Tget_nmembers(type) != 2) return false;
  std::array<uint8_t, 2> values{};
  return H5Tenum_valueof(type, "FALSE", values.data()) >= 0 &&
         H5Tenum_valueof(type, "TRUE", &values[1]) >= 0 && values == std::array<uint8_t, 2>{0, 1};
}

bool has_fields_of(hid_t type, const NumberFormat& format) {
  size_t sign = 0;
  size_t exponent = 0;
  size_t exponent_bits = 0;
  size_t fraction = 0;
  size_t fraction_bits = 0;
  H5Tget_fields(type, &sign, &exponent, &exponent_bits, &fraction, &fraction_bits);
  return fraction == 0 && std::cmp_equal(fraction_bits, format.fraction_bits) &&
         exponent == fraction_bits && sign == exponent + exponent_bits &&
         std::cmp_equal(sign + 1, 8 * format.bytes) &&
         std::cmp_equal(H5Tget_ebias(type), format.max_exponent);
}

// HDF5 lets a file place the bits of a number as it likes, and elements are read as stored.
bool is_stored_as(hid_t type, DType dtype) {
  const H5T_order_t order = H5Tget_order(type);
  if (std::cmp_not_equal(H5Tget_size(type), size_of(dtype)) ||
      std::cmp_not_equal(H5Tget_precision(type), 8 * size_of(dtype)) ||
      (order != H5T_ORDER_LE && order != H5T_ORDER_BE)) {
    return false;
  }
  if (H5Tget_class(type) == H5T_FLOAT) {
    return is_float(dtype) && has_fields_of(type, format_of(dtype));
  }
  return H5Tget_class(type) == H5T_INTEGER && is_integer(dtype) &&
         is_signed(dtype) == (H5Tget_sign(type) == H5T_SGN_2);
}

}  // namespace

DType dtype_of_hdf5(int64_t type, const std::optional<DType>& hint, std::string& note) {
  const H5T_class_t kind = H5Tget_class(type);
  if (kind == H5T_OPAQUE && H5Tget_size(type) == 2) return opaque_pair_type(hint, note);
  if (kind == H5T_OPAQUE && H5Tget_size(type) == 1) return opaque_byte_type(hint);
  if (kind == H5T_ENUM && is_bool(type)) return DType::kBool;
  for (const DType dtype : all_types()) {
    if (is_stored_as(type, dtype)) return dtype;
  }
  throw Error("holds a dataset whose elements are not plain real numbers or bool");
}

int64_t make_hdf5_type(DType dtype) {
  if (is_missing_from_numpy(dtype)) return H5Tcreate(H5T_OPAQUE, size_of(dtype));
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

}  // namespace optest
