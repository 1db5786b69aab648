#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <utility>

namespace optest {

// The bytes behind one or more tensors.
class Storage {
 public:
  // Uninitialised and aligned to 64 bytes. Throws Error if the machine can't hold that much.
  static std::shared_ptr<Storage> allocate(int64_t bytes);

  // Adopts memory, such as a mapped file. `release` is called once no tensor needs it.
  Storage(std::span<std::byte> bytes, std::function<void()> release)
      : bytes_(bytes), release_(std::move(release)) {}
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  ~Storage() { release_(); }

  std::byte* data() const { return bytes_.data(); }
  int64_t size() const { return std::ssize(bytes_); }
  std::string_view text() const { return {reinterpret_cast<const char*>(data()), bytes_.size()}; }

 private:
  std::span<std::byte> bytes_;
  std::function<void()> release_;
};

using Allocator = std::function<std::shared_ptr<Storage>(int64_t bytes)>;

}  // namespace optest
