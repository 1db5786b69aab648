#include "optest/runner/stream_checks.h"

#include <fmt/format.h>

#include "optest/judge/distribution.h"
#include "optest/op/operator.h"

namespace optest {

std::vector<Check> check_seeds(const Call& call, const Tensor& output, const Draw& draw) {
  // More outputs would tell no more, and would cost seven more runs.
  constexpr int64_t kMostOutputs = 20'000;
  const std::optional<Law>& law = call.signature.op->law;
  if (!law || output.size() > kMostOutputs) return {};

  const Tensor again = draw(call);
  const bool repeats = again.present() && again.to_doubles() == output.to_doubles();
  std::vector<Check> checks = {{"unrepeatable", repeats ? 0.0 : 1.0, 0,
                                "the same seeds must give the same numbers", repeats}};
  for (const std::string& name : law->seeds) {
    const Dims words = call.attributes().integers(name);
    for (size_t word = 0; word < words.size(); ++word) {
      // High bits, so that streams which share a counter's sequence don't overlap.
      for (const int bit : {30, 62}) {
        std::vector<Number> flipped;
        flipped.reserve(words.size());
        for (size_t i = 0; i < words.size(); ++i) {
          flipped.emplace_back(static_cast<uint64_t>(words[i]) ^
                               (i == word ? uint64_t{1} << bit : 0));
        }
        Call other = call;
        other.signature.attributes.set(name,
                                       words.size() == 1 ? AttributeValue(flipped[0]) : flipped);
        const Tensor drawn = draw(other);
        if (!drawn.present()) continue;
        const std::string change = fmt::format("bit {} of {} changed", 64 * word + bit, name);
        checks.push_back(check_independence(*law, output, drawn, change));
        if (!checks.back().passed) return checks;
      }
    }
  }
  return checks;
}

}  // namespace optest
