#include "optest/io/overwrite.h"

#include "optest/base/error.h"

namespace optest {

void require_absent_or(std::string_view kind, const Path& path,
                       const std::function<bool(std::string_view bytes)>& is_that_kind) {
  std::error_code absent;
  if (!std::filesystem::is_regular_file(path, absent)) return;
  const std::shared_ptr<Storage> file = map_file(path);
  if (file->size() == 0 || is_that_kind(file->text())) return;
  throw Error("{}: is not {}, and would be overwritten; remove it, or name another file",
              path.string(), kind);
}

}  // namespace optest
