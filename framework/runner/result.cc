#include "optest/runner/result.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <limits>

#include "optest/base/text.h"

namespace optest {
namespace {

Result::Failure failure_of(KernelRun::Status status) {
  using enum KernelRun::Status;
  if (status == kCrashed) return Result::Failure::kCrashed;
  if (status == kHung) return Result::Failure::kHung;
  if (status == kChangedInput) return Result::Failure::kChangedInput;
  return status == kStrayWrite ? Result::Failure::kStrayWrite : Result::Failure::kNoOutput;
}

}  // namespace

void Result::conclude(Status conclusion, std::string why) {
  status = conclusion;
  message = std::move(why);
  if (failed()) return;
  failure = Failure::kNone;
  severity = Severity::kNone;
}

void Result::fail(Failure how, std::string why) {
  conclude(Status::kFailed, std::move(why));
  failure = how;
  if (how == Failure::kWrongOutput) return;
  severity = how == Failure::kNotRefused ? Severity::kConvention : Severity::kWrong;
  // Any values that are wrong too may have had advice, which a wrong kernel does not get.
  for (Finding& finding : findings) finding.remedy.clear();
}

void Result::fail(const KernelRun& run) {
  fail(failure_of(run.status), run.message);
  // Where the backend names no type, the message begins with one, as in "the worker died of
  // SIGBUS".
  const auto ends_words = [](unsigned char c) { return std::isalpha(c) == 0 && c != ' '; };
  const std::string words(message.begin(), std::ranges::find_if(message, ends_words));
  error_type = run.error_type.empty() ? std::string(trim(words)) : run.error_type;
}

double Result::times_over_limit() const {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  if (failure != Failure::kWrongOutput || !verdict || !verdict->worst) return kInfinity;
  const Element& worst = *verdict->worst;
  const double times = std::abs(worst.got - worst.expected) / worst.limit;
  return std::isnan(times) ? kInfinity : times;
}

}  // namespace optest
