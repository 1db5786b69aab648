#include "optest/npu/pipes.h"

#include <algorithm>

#include "optest/npu/fault.h"

namespace optest::npu {

void Pipes::issue(Pipe pipe, const Step& step, Here line) {
  follow_scalar(pipe);
  const size_t p = index_of(pipe);
  const uint32_t slot = clocks_[p][member_ * kPipeCount + p]++ % kRememberedLines;
  if (slot == lines_[p].size()) lines_[p].emplace_back();
  lines_[p][slot] = line;

  std::vector<Step>& steps = log_.pipes[p];
  const bool joins = !itemised_ && step.kind == Step::Kind::kWork && !steps.empty() &&
                     steps.back().kind == Step::Kind::kWork;
  if (joins) {
    steps.back().cycles += step.cycles;
  } else {
    steps.push_back(step);
  }
}

void Pipes::set_flag(Pipe from, Pipe to, int id) {
  raised_.push_back({from, to, id, send(from, chip_.flag_cycles)});
}

Pipes::Signal Pipes::send(Pipe from, int64_t cycles) {
  follow_scalar(from);
  return signal(from, cycles);
}

bool Pipes::wait_flag(Pipe from, Pipe to, int id) {
  const auto flag = std::ranges::find_if(raised_, [&](const Flag& raised) {
    return raised.from == from && raised.to == to && raised.id == id;
  });
  if (flag == raised_.end()) return false;
  wait(to, flag->signal);
  raised_.erase(flag);
  return true;
}

void Pipes::barrier() {
  // The scalar pipe collects every other pipe, then releases them all.
  for (size_t p = 0; p < kPipeCount; ++p) wait(Pipe::kScalar, signal(static_cast<Pipe>(p), 0));
  log_.pipes[index_of(Pipe::kScalar)].push_back(
      {.kind = Step::Kind::kWork, .cycles = chip_.barrier_cycles, .name = "barrier"});
  const Signal release = signal(Pipe::kScalar, 0);
  for (size_t p = 0; p < kPipeCount; ++p) wait(static_cast<Pipe>(p), release);
}

std::string Pipes::origin(Pipe pipe, uint32_t number) const {
  if (issued(pipe) - number >= kRememberedLines) return "an earlier instruction";
  return line_text(lines_[index_of(pipe)][(number - 1) % kRememberedLines]);
}

Pipes::Signal Pipes::signal(Pipe from, int64_t cycles) {
  const int64_t token = log_.tokens++;
  log_.pipes[index_of(from)].push_back(
      {.kind = Step::Kind::kSignal, .cycles = cycles, .amount = token});
  return {clocks_[index_of(from)], member_, token};
}

void Pipes::wait(Pipe to, const Signal& signal) {
  Clock& clock = clocks_[index_of(to)];
  for (size_t i = 0; i < clock.size(); ++i) clock[i] = std::max(clock[i], signal.clock[i]);
  log_.pipes[index_of(to)].push_back(
      {.kind = Step::Kind::kWait, .source = signal.member, .amount = signal.token});
}

// The scalar unit issues every instruction, so nothing overtakes its own earlier work.
void Pipes::follow_scalar(Pipe pipe) {
  if (known(pipe, member_, Pipe::kScalar) < issued(Pipe::kScalar)) {
    wait(pipe, signal(Pipe::kScalar, 0));
  }
}

}  // namespace optest::npu
