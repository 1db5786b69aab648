#pragma once

#include <string>

#include "parser.h"

namespace optest::cli {

// What to say of the arguments that the command which was parsed did not take.
std::string explain_extras(const CLI::App& app);

// Throws Error for a first argument that is no file, and is nearly a command.
void refuse_misspelt_command(const CLI::App& app, const std::string& first);

}  // namespace optest::cli
