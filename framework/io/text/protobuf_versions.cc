#include "optest/io/text/protobuf_versions.h"

#if GOOGLE_PROTOBUF_VERSION >= 4022000
#include <absl/log/globals.h>

#include <mutex>

namespace optest {
namespace {

std::mutex quiet_mutex;
int quiet_count = 0;
absl::LogSeverityAtLeast level_before_quiet;

}  // namespace

QuietProtobuf::QuietProtobuf() {
  const std::scoped_lock lock(quiet_mutex);
  if (quiet_count++ > 0) return;
  level_before_quiet = absl::MinLogLevel();
  absl::SetMinLogLevel(absl::LogSeverityAtLeast::kFatal);
}

QuietProtobuf::~QuietProtobuf() {
  const std::scoped_lock lock(quiet_mutex);
  if (--quiet_count == 0) absl::SetMinLogLevel(level_before_quiet);
}

}  // namespace optest
#endif
