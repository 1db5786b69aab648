#pragma once

#include <span>

#include "optest/backend/backend.h"
#include "report.pb.h"

namespace optest {

// Internal: one build that is being timed, and where its samples go.
struct Contender {
  Stopwatch& stopwatch;
  pb::Timing& timing;
};

// Warms one or two builds up, then samples them in turn until the noise settles or each has had
// `cap_seconds`. After another process, it adds as many samples as that gave.
// Throws TimingFailure, and `in_hand` then says whose it was.
void take_samples(std::span<const Contender> contenders, double cap_seconds, size_t& in_hand);

}  // namespace optest
