#include "optest/ops/common/sliding.h"

#include <algorithm>

#include "optest/ops/common/requirements.h"

namespace optest {

int64_t Sliding::positions(bool ceil_mode) const {
  const int64_t room = extent + pad_before + pad_after - reach();
  const int64_t whole = room / stride + 1;
  return ceil_mode && room % stride != 0 && start(whole) < extent ? whole + 1 : whole;
}

std::vector<AttributeSpec> sliding_attributes() {
  return {{"strides", AttributeKind::kInts, "1,1"}, {"pads", AttributeKind::kInts, "0,0,0,0"}};
}

Dims require_integers(const Signature& signature, const char* name, size_t count, int64_t least) {
  Dims entries = signature.attributes.integers(name);
  if (entries.size() == count && std::ranges::min(entries) >= least &&
      std::ranges::max(entries) <= INT32_MAX) {
    return entries;
  }
  throw Refusal(Cause::kAttribute, "{}={} must be {} integers from {} to 2^31 - 1", name,
                list_text(entries), count, least);
}

std::array<Sliding, 2> sliding_of(const Signature& signature, const Dims& window,
                                  const Dims& dilations) {
  const Dims& x = require_rank(signature, 0, 4, "[N, C, H, W]");
  const Dims strides = require_integers(signature, "strides", 2, 1);
  const Dims pads = require_integers(signature, "pads", 4, 0);
  const auto along = [&](size_t i) {
    const Sliding axis{x[2 + i], window[i], strides[i], dilations[i], pads[i], pads[2 + i]};
    if (axis.extent > 0 && axis.window > 0 && axis.reach() <= axis.extent + pads[i] + pads[2 + i]) {
      return axis;
    }
    throw Refusal(
        Cause::kShape, "a window that covers {} {} does not fit an image of {} with pads={}",
        axis.reach(), i == 0 ? "rows" : "columns", shape_text({x[2], x[3]}), list_text(pads));
  };
  return {along(0), along(1)};
}

Dims least_image(const AttributeTexts& attributes, const Dims& window) {
  const auto found = attributes.find("dilations");
  Dims dilations = found == attributes.end() ? Dims() : parse_dims(found->second);
  dilations.resize(2, 1);
  return {(window[0] - 1) * dilations[0] + 1, (window[1] - 1) * dilations[1] + 1};
}

void add_sliding_factors(Probes& probes) {
  probes.add_factor(std::vector<AttributeTexts>{{{"strides", "2,2"}}, {{"strides", "1,3"}}});
  probes.add_factor(std::vector<AttributeTexts>{{{"pads", "1,1,1,1"}}, {{"pads", "0,1,1,0"}}});
}

}  // namespace optest
