#pragma once

#include <memory>
#include <string>

#include "optest/tensor/tensor.h"

// Internal: what the tensor formats share, as all of them store elements back to back.

namespace optest {

// The tensor whose elements are exactly the `size` bytes at `offset`. It shares the storage where
// they are aligned. Throws Error if they are not as many as `spec` needs.
Tensor view_packed(const std::shared_ptr<Storage>& storage, int64_t offset, int64_t size,
                   const TensorSpec& spec);

// Throws Error unless `spec` is a legal tensor of exactly `size` bytes.
void require_packed_size(int64_t size, const TensorSpec& spec);

// Throws Error if a file of `stored` bytes claims far more than compression can explain.
void require_plausible_size(uint64_t claimed, uint64_t stored);

// In place, of a dense tensor.
void swap_byte_order(const Tensor& tensor);

// The elements in row-major order.
std::string pack(const Tensor& tensor);

// As view_packed and pack, but with 4-bit elements two to a byte, as on a device.
Tensor view_raw(const std::shared_ptr<Storage>& storage, int64_t offset, int64_t size,
                const TensorSpec& spec);
std::string pack_raw(const Tensor& tensor);

}  // namespace optest
