#include "optest/plots/error_plots.h"

#include <algorithm>

#include "optest/suite/inputs.h"

namespace optest {
namespace {

// Bytes plus operations, up to which a second pass over the reference is lost in the rest of a run.
constexpr double kTriflingWork = 1 << 20;
constexpr SampleSize kSampleOfPass{.parts = 4, .elements = 512};
constexpr SampleSize kSampleOfFailure{.parts = 16, .elements = 1 << 16};
// Of a larger case, about one part in this many is computed again, and never more than a quarter.
constexpr int64_t kPartsForEachSampled = 8;

}  // namespace

void record_error_plots(const JudgedCall& judged, pb::CaseResult& result) {
  const pb::Accuracy& accuracy = result.accuracy();
  const bool failed = result.status() == pb::FAILED && judged.test.explain &&
                      accuracy.judged() > 0 &&
                      (accuracy.wrong() > 0 || accuracy.metrics().diff3_2() > 0);
  const bool inexact = is_float(judged.output.dtype()) && accuracy.metrics().max_ulp() > 0;
  if (!failed && !inexact) return;
  const bool thorough =
      failed || result.work().bytes() + result.work().operations() <= kTriflingWork;
  const Operator& op = *judged.call.signature.op;
  // Such a reference is computed whole or not at all.
  if (!thorough && op.traits.costly_reference) return;
  // Numbers that are judged by their distribution have no reference to be off from.
  if (op.law && judged.contract.random_by_distribution) return;

  const Reference reference = reference_of(judged.call, judged.contract);
  const Tensor golden = judged.test.expected_is_foreign
                            ? Tensor()
                            : load_expected(judged.test, judged.call.signature);
  SampleSize size = failed ? kSampleOfFailure : kSampleOfPass;
  if (!thorough) {
    size.parts =
        std::min(size.parts, (reference.parts + kPartsForEachSampled / 2) / kPartsForEachSampled);
  }
  size.parts = std::min(size.parts, reference.parts);
  if (inexact && size.parts > 0) {
    sample_errors(judged, reference, golden, size, *result.mutable_accuracy()->mutable_sample());
  }
  if (failed) map_errors(judged, reference, golden, *result.mutable_accuracy()->mutable_map());
}

}  // namespace optest
