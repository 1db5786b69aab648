#include "optest/judge/judge.h"

#include <cmath>

#include "optest/base/parallel.h"
#include "optest/judge/baseline_checks.h"
#include "optest/judge/direction_checks.h"
#include "optest/judge/distribution.h"
#include "optest/judge/element_rules.h"
#include "optest/judge/tally.h"
#include "optest/op/operator.h"

namespace optest {
namespace {

Tally tally_parts(const Reference& reference, const Tensor& output, const Tensor& golden,
                  const Limit& limit) {
  std::vector<Tally> parts(reference.parts);
  parallel_for(reference.parts, [&](int64_t part) {
    TallySink sink(output, golden, limit, reference.costly_second_look);
    reference.evaluate(part, sink);
    parts[part] = sink.finish();
  });
  Tally total;
  for (const Tally& part : parts) total.merge(part);
  return total;
}

// Whether the bias is worth a second pass, which counts each distinct value once. Repeats of an
// exact result, as in padding, water the plain mean down, and leave the sum of the errors alone.
bool may_be_biased(const Tally& tally) {
  const double lean = std::abs(tally.sums.bias);
  return lean > kBiasThreshold * tally.sums.bias_count ||
         (lean > kBiasThreshold * kLeastDistinctForBias && lean > kBiasThreshold * tally.sums.ulps);
}

Check check_static(const StaticThreshold& threshold, const Metrics& metrics) {
  const std::array values = {metrics.diff1, metrics.diff2, metrics.diff3, metrics.diff3_2};
  const double value = values.at(static_cast<size_t>(threshold.criterion));
  return {std::string(kCriterionNames[threshold.criterion]), value, threshold.value,
          "the case's threshold", value <= threshold.value};
}

}  // namespace

Verdict judge(const Reference& reference, const Tensor& output, const Limit& given_limit,
              const JudgeOptions& options) {
  const Limit limit = allow_for_golden(given_limit, options.golden, output);
  const Tally tally = tally_parts(reference, output, options.golden, limit);
  Verdict verdict{tally.metrics(), tally.counts, tally.worst, tally.first_wrong.value_or(Dims{})};
  verdict.weak = !tally.zero_would_fail && tally.sums.reference > 0;
  std::vector<Check>& checks = verdict.checks;

  // A baseline has nothing to say about integers, which are exact.
  const bool by_baseline = needs_baseline(options.method) && is_float(output.dtype());
  if (by_baseline || options.method == Method::kStaticOnly) {
    checks.push_back({"nan_or_infinity_mismatches", static_cast<double>(tally.counts.wrong_class),
                      0, "classes must match under any threshold", tally.counts.wrong_class == 0});
    verdict.counts.wrong = tally.counts.wrong_class;
    verdict.counts.unrefined = 0;
  } else {
    checks.push_back({"limit_used", tally.worst_share, 1,
                      limit.source + (tally.has_slack ? " + a term derived from the data" : ""),
                      tally.counts.wrong == 0});
    if (limit.check_bias) {
      const double bias = verdict.metrics.bias;
      checks.push_back(
          may_be_biased(tally) && tally.counts.wrong == 0
              ? check_bias(reference, options.golden, output, limit)
              : Check{"bias", bias, kBiasThreshold, "16-bit results", true, Check::Kind::kBias});
    }
  }
  if (by_baseline) {
    if (!options.baseline.present() || options.baseline.spec() != output.spec()) {
      throw Error("the {} threshold needs a baseline of {}", kMethodNames[options.method],
                  output.spec().text());
    }
    for (Check& check : check_against_baseline(reference, output, options)) {
      checks.push_back(std::move(check));
    }
  }
  if (options.method == Method::kStaticOnly && options.thresholds.empty()) {
    throw Unsupported("the case has no thresholds of its own");
  }
  for (const StaticThreshold& threshold : options.thresholds) {
    checks.push_back(threshold.criterion == Criterion::kDiff4
                         ? check_diff4(reference, options.golden, output, threshold.value)
                         : check_static(threshold, verdict.metrics));
  }
  return verdict;
}

Verdict judge(const Call& call, const Tensor& output, const Contract& whole_contract,
              const JudgeOptions& options) {
  const Operator& op = *call.signature.op;
  const Contract contract = whole_contract.for_call(op.name, call.signature.data_type());
  if (output.spec() != call.output()) {
    throw Error("the output is {}, but {} gives {}", output.spec().text(), op.name,
                call.output().text());
  }
  if (op.law && contract.random_by_distribution) return judge_distribution(*op.law, output);
  JudgeOptions completed = options;
  if (needs_baseline(options.method) && !options.baseline.present()) {
    completed.baseline = run_baseline(call);
  }
  return judge(reference_of(call, contract), output, limit_of(call.signature, contract), completed);
}

bool copy_would_pass(const Call& call, const Tensor& output, const Contract& contract,
                     const Verdict& verdict) {
  const bool alike =
      !call.inputs.empty() && call.inputs[0].present() && call.inputs[0].spec() == output.spec();
  if (!alike || verdict.counts.judged == 0) return false;
  // A glance nearly always settles it, and spares a second pass over the reference.
  const Tensor& input = call.inputs[0];
  const double limit = verdict.worst ? verdict.worst->limit : 0;
  std::array<double, kBlockSize> x;
  std::array<double, kBlockSize> y;
  for (int64_t first = 0; first < output.size();
       first += std::max(kBlockSize, output.size() / 16)) {
    const size_t count = std::min(kBlockSize, output.size() - first);
    input.read(first, std::span(x.data(), count));
    output.read(first, std::span(y.data(), count));
    for (size_t i = 0; i < count; ++i) {
      const bool far = std::abs(x[i] - y[i]) > std::abs(x[i]) / 16 + 8 * limit + 1e-30;
      if (verdict.counts.unjudged == 0 && (far || std::isnan(x[i]) != std::isnan(y[i]))) {
        return false;
      }
    }
  }
  return judge(call, input, contract).passed();
}

}  // namespace optest
