#include "optest/npu/core_group.h"

#include <algorithm>

namespace optest::npu {
namespace {

bool same_window(const Layout& a, const Layout& b) {
  return a.offset == b.offset && a.shape == b.shape && a.strides == b.strides;
}

bool share_an_element(const Layout& a, const Layout& b) {
  ElementSet elements({std::min(a.footprint().begin, b.footprint().begin),
                       std::max(a.footprint().end, b.footprint().end)});
  elements.insert(a);
  return elements.find(b, true).has_value();
}

FaultKind hazard_of(Access earlier, Access later) {
  if (later == Access::kRead) return FaultKind::kReadAfterWrite;
  return earlier == Access::kRead ? FaultKind::kWriteAfterRead : FaultKind::kWriteAfterWrite;
}

std::string name_of(const Core& core, int member) {
  return fmt::format("{} core {}", member == 0 ? "cube" : "vector", core.id());
}

}  // namespace

CoreGroup::CoreGroup(const Chip& chip, const GlobalMemory& memory, int id, int count,
                     int vector_cores, bool itemised)
    : memory_(memory) {
  thread_local std::array<Core::Scratchpads, kLargestGroup> scratchpads;
  cores_.emplace_back(chip, memory, scratchpads.data(), Unit::kCube, id, count, itemised);
  for (int i = 0; i < vector_cores; ++i) {
    cores_.emplace_back(chip, memory, &scratchpads.at(1 + i), Unit::kVector, id * vector_cores + i,
                        count * vector_cores, itemised);
  }
  for (int member = 0; member <= vector_cores; ++member) {
    cores_[member].group_ = this;
    cores_[member].pipes_.join_as(member);
  }
}

// A flag between cores travels as a write to global memory does.
void CoreGroup::set_flag(Core& from, Pipe pipe, const Core& to, int id) {
  raised_.push_back({to.pipes_.member(), id, from.pipes_.send(pipe, from.chip().write_latency)});
}

void CoreGroup::wait_flag(const Core& from, Core& to, Pipe pipe, int id, Here line) {
  const int sender = from.pipes_.member();
  const auto flag = std::ranges::find_if(raised_, [&](const Flag& raised) {
    return raised.signal.member == sender && raised.to == to.pipes_.member() && raised.id == id;
  });
  if (flag == raised_.end()) {
    to.fail(FaultKind::kDeadlock, line,
            fmt::format("{} waits for flag {} from {}, which has not been set", kPipeNames[pipe],
                        id, name_of(from, sender)));
  }
  to.pipes_.wait(pipe, flag->signal);
  raised_.erase(flag);
}

void CoreGroup::touch(const Core& core, Pipe pipe, std::string_view name, const Global& window,
                      Access access, Here line) {
  const auto [entry, is_new] = exchanges_.try_emplace(window.buffer());
  Exchange& exchange = entry->second;
  if (is_new) exchange.written = ElementSet(memory_[window.buffer()].footprint);
  const Layout& layout = window.layout();
  const Pipes& pipes = core.pipes_;
  const Use use{layout, layout.footprint(), access, pipes.member(), pipe, pipes.issued(pipe), line};

  Use* repeated = nullptr;
  for (Use& earlier : exchange.uses) {
    if (earlier.footprint.end <= use.footprint.begin) continue;
    if (use.footprint.end <= earlier.footprint.begin) continue;
    if (earlier.member == use.member && earlier.pipe == pipe) {
      if (same_window(earlier.layout, layout)) repeated = &earlier;
      continue;
    }
    const bool ordered = pipes.known(pipe, earlier.member, earlier.pipe) >= earlier.number;
    const bool both_read = access == Access::kRead && earlier.access == Access::kRead;
    if (ordered || both_read || !share_an_element(earlier.layout, layout)) continue;
    core.fail(hazard_of(earlier.access, access), line,
              fmt::format("{} on {} moves a {} window of an exchange, but no flag makes it wait "
                          "for the {} pipe of {}, at {}",
                          name, name_of(core, use.member), shape_text(layout.shape),
                          kPipeNames[earlier.pipe], name_of(cores_[earlier.member], earlier.member),
                          line_text(earlier.line)));
  }
  if (repeated != nullptr) {
    *repeated = use;
    return;
  }
  if (access == Access::kWrite) {
    exchange.written.insert(layout);
    writes_.add(window, core.tile_, line);
  } else if (exchange.written.find(layout, false)) {
    core.fail(FaultKind::kUninitialised, line,
              fmt::format("{} reads a part of an exchange that no core of its group wrote", name));
  }
  exchange.uses.push_back(use);
}

Channel::Channel(CoreGroup& group, const Global& slots, Unit producer, int first_flag)
    : group_(group),
      slots_(slots),
      depth_(slots.shape().at(1)),
      cube_produces_(producer == Unit::kCube),
      first_flag_(first_flag) {}

std::vector<Core*> Channel::other_side(const Core& core) const {
  if (&core != &group_.cube()) return {&group_.cube()};
  std::vector<Core*> cores(group_.vector_count());
  for (int i = 0; i < group_.vector_count(); ++i) cores[i] = &group_.vector(i);
  return cores;
}

Global Channel::begin(Core& core, int64_t turn, Here line) {
  const bool fills = produces(core);
  for (const Core* other : other_side(core)) {
    if (fills && turn < depth_) break;  // the slot has not been used yet
    group_.wait_flag(*other, core, fills ? Pipe::kCopyOut : Pipe::kCopyIn, flag(turn, !fills),
                     line);
  }
  Layout slot = slots_.layout();
  slot.offset += group_.id() * slot.strides[0] + turn % depth_ * slot.strides[1];
  slot.shape.erase(slot.shape.begin(), slot.shape.begin() + 2);
  slot.strides.erase(slot.strides.begin(), slot.strides.begin() + 2);
  return slots_.with_layout(slot);
}

void Channel::end(Core& core, int64_t turn) {
  const bool fills = produces(core);
  for (const Core* other : other_side(core)) {
    group_.set_flag(core, fills ? Pipe::kCopyOut : Pipe::kCopyIn, *other, flag(turn, fills));
  }
}

}  // namespace optest::npu
