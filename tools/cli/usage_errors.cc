#include "usage_errors.h"

#include <filesystem>

#include "optest/base/error.h"
#include "optest/base/text.h"

namespace optest::cli {

std::string explain_extras(const CLI::App& app) {
  const std::vector<std::string> extras = app.remaining(true);
  if (extras.empty() || app.get_subcommands().empty()) return "an argument was not expected";
  const CLI::App& command = *app.get_subcommands().front();
  const std::string& first = extras.front();
  if (first.starts_with('-')) {
    std::vector<std::string> flags;
    for (const CLI::Option* option : command.get_options()) {
      for (const std::string& name : option->get_lnames()) flags.push_back("--" + name);
    }
    return unknown_name("flag", first.substr(0, first.find('=')), flags);
  }
  std::string advice;
  if (command.get_name() == "gate") advice = "; the older report comes after --baseline";
  if (first.ends_with(".py")) advice = "; kernels come after --backend, as python:" + first;
  return fmt::format("{} did not expect '{}'{}", command.get_name(), first, advice);
}

void refuse_misspelt_command(const CLI::App& app, const std::string& first) {
  std::error_code ignored;
  if (first.find_first_of("-./") != std::string::npos || std::filesystem::exists(first, ignored)) {
    return;
  }
  std::vector<std::string> commands;
  for (const CLI::App* command : app.get_subcommands({})) commands.push_back(command->get_name());
  throw Error("{}: No such file or directory, and an {}", first,
              unknown_name("command", first, commands));
}

}  // namespace optest::cli
