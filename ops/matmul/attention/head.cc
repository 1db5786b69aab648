#include "optest/ops/matmul/attention/head.h"

#include <cmath>

namespace optest::attention {

int64_t Head::key_count() const {
  // Only the last run may be short.
  return runs.empty()
             ? 0
             : (std::ssize(runs) - 1) * runs.front().keys.shape()[0] + runs.back().keys.shape()[0];
}

void Head::read(Tensor Run<Tensor>::* which, int64_t first, int64_t count,
                std::vector<double>& rows) const {
  rows.clear();
  if (count == 0) return;
  const int64_t length = (runs.front().*which).shape()[0];
  const int64_t width = (runs.front().*which).shape()[1];
  rows.resize(count * width);
  for (int64_t done = 0; done < count;) {
    const int64_t within = (first + done) % length;
    const int64_t taken = std::min(length - within, count - done);
    (runs[(first + done) / length].*which)
        .read(within * width, std::span(rows).subspan(done * width, taken * width));
    done += taken;
  }
}

AttributeSpec scale_attribute() {
  return {.name = "scale",
          .kind = AttributeKind::kFloat,
          .derive_default = [](const Signature& signature) {
            const Dims& q = signature.input(0).shape;
            const int64_t depth = q.empty() ? 1 : std::max<int64_t>(q.back(), 1);
            return fmt::format("{}", 1 / std::sqrt(static_cast<double>(depth)));
          }};
}

void require_whole_groups(int64_t query_heads, int64_t key_heads) {
  if (key_heads > 0 && query_heads % key_heads == 0) return;
  throw Refusal(Cause::kShape, "{} key heads don't divide {} query heads", key_heads, query_heads);
}

}  // namespace optest::attention
