#pragma once

#include <map>
#include <string>
#include <vector>

namespace optest {

// Internal: remarks on functions and parameters that were probably meant for an operator's.
// `functions` holds the names of each one's parameters.
std::vector<std::string> near_misses(
    const std::map<std::string, std::vector<std::string>>& functions);

}  // namespace optest
