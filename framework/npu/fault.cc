#include "optest/npu/fault.h"

namespace optest::npu {

std::string line_text(const Here& line) {
  return fmt::format("{}:{}", line.file_name(), line.line());
}

std::string Site::text() const {
  const std::string place = tile.empty() ? "" : fmt::format(", tile at [{}]", list_text(tile));
  return fmt::format("core {}{}, {}", core, place, line_text(line));
}

Fault::Fault(FaultKind kind, std::string_view detail)
    : std::runtime_error(fmt::format("{}: {}", kFaultNames[kind], detail)), kind_(kind) {}

Fault::Fault(FaultKind kind, const Site& site, std::string_view detail)
    : Fault(kind, fmt::format("{} ({})", detail, site.text())) {}

}  // namespace optest::npu
