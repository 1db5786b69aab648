#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "optest/tensor/dtype.h"

// Internal: HDF5's identifiers of types, for ours as h5py stores them. Only for hdf5.cc, which
// holds the lock on the library.

namespace optest {

// Throws Error unless the stored bits are those of one of our types, in either byte order.
DType dtype_of_hdf5(int64_t type, const std::optional<DType>& hint, std::string& note);

// The caller owns the identifier.
int64_t make_hdf5_type(DType dtype);

}  // namespace optest
