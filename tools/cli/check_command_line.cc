#include "parser.h"

namespace optest::cli {

void add_generating_commands(CLI::App& /*parent*/, int& /*exit_code*/) {}

}  // namespace optest::cli
