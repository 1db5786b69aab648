#include "optest/report/version.h"

namespace optest {

const char* version() { return OPTEST_VERSION; }

}  // namespace optest
