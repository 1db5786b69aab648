#include "execute.h"
#include "optest/base/quoting.h"

namespace optest::cli {

int run_command(const RunFlags& flags) {
  const auto replay = [](const Case& test) {
    return fmt::format("run-op-test {} --filter {}", shell_quote(test.file.string()),
                       shell_quote(test.name));
  };
  return execute(flags, {[&](const auto&) { return select_cases(flags.cases); }, replay});
}

}  // namespace optest::cli
