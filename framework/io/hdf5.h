#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "optest/io/tensor_file.h"

// HDF5 files, with the types as h5py stores them. Only some builds of the library are thread-safe,
// so these take turns in it, and any thread may use them. Errors don't name the file.

namespace optest {

// Internal: owns one of the library's identifiers.
class Hdf5Handle {
 public:
  // Throws Error with `failure` if the call that made `id` failed.
  Hdf5Handle(int64_t id, const std::string& failure);
  Hdf5Handle(const Hdf5Handle&) = delete;
  Hdf5Handle& operator=(const Hdf5Handle&) = delete;
  ~Hdf5Handle();

  int64_t operator*() const { return id_; }

 private:
  int64_t id_;
};

class Hdf5Reader {
 public:
  explicit Hdf5Reader(const Path& path);

  // Their paths without a leading slash, sorted. Other names for them are left out.
  std::vector<std::string> datasets() const;
  // Follows soft links. Throws Error for a link to another file, which is never opened.
  bool has_dataset(const std::string& name) const;

  // `name` may be empty if the file holds one dataset.
  LoadedTensor read(const std::string& name, const std::optional<DType>& hint = {}) const;
  TensorSpec spec(const std::string& name, const std::optional<DType>& hint = {}) const;
  // A string attribute of a group; of the root, for an empty name.
  std::optional<std::string> attribute(const std::string& group, const std::string& name) const;

 private:
  std::string resolve(const std::string& name) const;

  Hdf5Handle file_;
};

class Hdf5Writer {
 public:
  explicit Hdf5Writer(const Path& path);

  // Groups on the way are created.
  void write(const std::string& name, const Tensor& tensor);
  void set_attribute(const std::string& group, const std::string& name, const std::string& value);
  // Throws if the data did not reach the file, which a destructor could not report.
  void flush();

 private:
  Hdf5Handle file_;
};

}  // namespace optest
