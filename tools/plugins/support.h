#pragma once

#include <cstdio>
#include <exception>
#include <stdexcept>
#include <vector>

#include "optest/backend/mirror.h"
#include "optest/backend/plugin.h"

// What the C++ plugins share: exceptions in, result codes out.

namespace optest::plugins {

struct NotSupported : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void support_only(bool condition, const char* what) {
  if (!condition) throw NotSupported(what);
}

inline std::vector<int64_t> shape_of(const DLTensor& tensor) {
  return {tensor.shape, tensor.shape + tensor.ndim};
}

inline bool flag(const OptestCall& call, const char* name) {
  return optest_attribute(&call, name)->integers[0] != 0;
}

// For an operator's one axis. Throws if it is out of range.
inline int single_axis(const OptestCall& call) {
  const OptestAttribute& axis = *optest_attribute(&call, "axis");
  support_only(axis.count == 1, "only a single axis");
  const int rank = call.inputs[0].ndim;
  if (axis.integers[0] < -rank || axis.integers[0] >= rank) {
    throw std::invalid_argument("the axis is out of range");
  }
  return static_cast<int>((axis.integers[0] + rank) % rank);
}

// The call in device memory, for as long as this lives.
class Mirror {
 public:
  Mirror(OptestCall& call, const OptestDeviceMemory& memory) {
    require(optest_mirror_open(&mirror_, &call, &memory));
  }
  Mirror(const Mirror&) = delete;
  Mirror& operator=(const Mirror&) = delete;
  ~Mirror() { optest_mirror_discard(&mirror_); }

  OptestDevicePlace place_of(const DLTensor& tensor) const {
    return optest_mirror_place(&mirror_, tensor.data);
  }
  template <class T>
  T* pointer_to(const DLTensor& tensor) const {
    return static_cast<T*>(optest_mirror_pointer(&mirror_, tensor.data));
  }
  void bring_back() { require(optest_mirror_close(&mirror_)); }

 private:
  void require(int result) const {
    if (result != OPTEST_OK) throw std::runtime_error(mirror_.call->error);
  }

  OptestMirror mirror_{};
};

// Larger than any device's caches so far, and what Triton's do_bench writes.
inline constexpr size_t kCacheFillerBytes = size_t{256} << 20;

template <void (*Run)(OptestCall&)>
int reporting_errors(OptestCall* call) {
  try {
    Run(*call);
    return OPTEST_OK;
  } catch (const std::exception& error) {
    std::snprintf(call->error, sizeof call->error, "%s", error.what());
    return dynamic_cast<const NotSupported*>(&error) != nullptr ? OPTEST_UNSUPPORTED : OPTEST_ERROR;
  }
}

}  // namespace optest::plugins
