#pragma once

#include <string>
#include <vector>

#include "optest/accuracy/contract.h"
#include "optest/npu/chip.h"

namespace optest {

struct ChipFile {
  npu::Chip chip;
  Contract contract;  // what kernels on it are held to
};

std::vector<std::string> built_in_chips();  // the default first

// A built-in chip's name, or the path of a chip file. Throws Error.
ChipFile load_chip(const std::string& name_or_path);

}  // namespace optest
