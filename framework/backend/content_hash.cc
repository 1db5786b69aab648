#include "optest/backend/content_hash.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace optest {

uint64_t content_hash(std::string_view bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace optest
