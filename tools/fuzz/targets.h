#pragma once

#include <map>
#include <string>
#include <string_view>

namespace optest::fuzz {

// Feeds bytes to one of our parsers. It may refuse them with Error or Unsupported; any other
// exception is a finding, and so is a crash.
using Target = void (*)(std::string_view bytes);

// Each has a folder of its name under inputs/, with seeds and with what it has found.
const std::map<std::string, Target>& targets();

// Whether the target took the bytes.
bool accepts(Target target, std::string_view bytes);

}  // namespace optest::fuzz
