#pragma once

namespace optest {

const char* version();

}  // namespace optest
