#include "optest/io/file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <fstream>
#include <system_error>
#include <utility>

#include "optest/base/text.h"
#include "optest/io/reading.h"

namespace optest {
namespace {

// A rename would put a file in the place of a link, and leave its target stale.
Path behind_links(Path path) {
  constexpr int kMostLinks = 40;
  std::error_code no_link;
  for (int i = 0; i < kMostLinks; ++i) {
    const Path target = std::filesystem::read_symlink(path, no_link);
    if (no_link) break;
    path = path.parent_path() / target;
  }
  return path;
}

}  // namespace

std::shared_ptr<Storage> map_file(const Path& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) throw Error("{}: {}", path.string(), system_reason());
  struct stat status{};
  const bool regular = fstat(file, &status) == 0 && S_ISREG(status.st_mode);
  const auto size = static_cast<size_t>(status.st_size);
  // MAP_NORESERVE lets a file that is larger than the memory be mapped.
  void* memory = regular && size > 0 ? mmap(nullptr, size, PROT_READ | PROT_WRITE,
                                            MAP_PRIVATE | MAP_NORESERVE, file, 0)
                                     : nullptr;
  const int error = errno;
  close(file);
  if (!regular) throw Error("{}: is not a regular file", path.string());
  if (memory == MAP_FAILED) throw Error("{}: {}", path.string(), system_reason(error));
  if (memory == nullptr) return Storage::allocate(0);
  return std::make_shared<Storage>(std::span(static_cast<std::byte*>(memory), size),
                                   [memory, size] { munmap(memory, size); });
}

std::string read_text(const Path& path) {
  std::error_code unknown;
  const uintmax_t size = std::filesystem::file_size(path, unknown);
  if (!unknown && std::cmp_greater(size, kMaxTextFileBytes)) {
    throw Error("{}: has {} bytes; the limit for a text file is {}", path.string(), size,
                kMaxTextFileBytes);
  }
  const std::shared_ptr<Storage> file = map_file(path);
  return naming(path, [&] { return decode_text(file->text()); });
}

void require_writable(const Path& path) {
  const Path folder = path.has_parent_path() ? path.parent_path() : ".";
  std::error_code error;
  std::filesystem::create_directories(folder, error);
  std::error_code absent;
  // A file is replaced through its folder, but a device or a pipe is written to.
  const Path& written = std::filesystem::is_other(path, absent) ? path : folder;
  if (!error && access(written.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (!error && std::filesystem::is_directory(path, absent)) {
    error = std::make_error_code(std::errc::is_a_directory);
  }
  if (error) throw Error("can't write {}: {}", path.string(), error.message());
}

void replace_file(const Path& path, const std::function<void(const Path&)>& write) {
  require_writable(path);
  std::error_code error;
  // A device or a pipe is written to, not replaced.
  if (std::filesystem::is_other(path, error)) {
    write(path);
    return;
  }
  // The temporary name is unique to this call. It holds a hash, as the real name may be too long
  // to add anything to.
  static std::atomic<uint64_t> calls = 0;
  const Path target = behind_links(path);
  const Path temporary = target.parent_path() / fmt::format(".{}.{:016x}.{}.partial", getpid(),
                                                            stable_hash(path.string()), ++calls);
  try {
    write(temporary);
    std::filesystem::rename(temporary, target);
  } catch (const std::exception& failure) {
    std::filesystem::remove(temporary, error);
    throw Error("can't write {}: {}", path.string(), failure.what());
  }
}

void write_file(const Path& path, std::string_view bytes) {
  replace_file(path, [&](const Path& temporary) {
    std::ofstream file(temporary, std::ios::binary);
    file << bytes;
    file.close();
    if (!file) throw Error("{}", system_reason());
  });
}

}  // namespace optest
