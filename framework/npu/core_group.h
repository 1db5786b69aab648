#pragma once

#include <deque>
#include <map>
#include <string_view>
#include <vector>

#include "optest/npu/core.h"

// Internal: a cube core and its vector cores, working together in one launch.

namespace optest::npu {

// The cores share no scratchpad, so they pass data through an exchange in global memory, and order
// their transfers by flags. Every such transfer is checked for hazards. A kernel gives the cores
// their instructions in any one order in which each flag is set before it is awaited.
class CoreGroup {
 public:
  CoreGroup(const Chip& chip, const GlobalMemory& memory, int id, int count, int vector_cores,
            bool itemised);
  CoreGroup(const CoreGroup&) = delete;
  CoreGroup& operator=(const CoreGroup&) = delete;

  int id() const { return cores_.front().id(); }
  int count() const { return cores_.front().count(); }  // of groups in this launch
  Core& cube() { return cores_.front(); }
  Core& vector(int index) { return cores_.at(1 + index); }
  int vector_count() const { return static_cast<int>(cores_.size()) - 1; }

  // The pipe of `to` waits until all that the pipe of `from` had been given is done.
  void set_flag(Core& from, Pipe pipe, const Core& to, int id);
  void wait_flag(const Core& from, Core& to, Pipe pipe, int id, Here line = Here::current());

  // For Core: checks and records the transfer that a pipe has just issued.
  void touch(const Core& core, Pipe pipe, std::string_view name, const Global& window,
             Access access, Here line);
  // For Device: what the group wrote of any exchange, which no other group may have written.
  WriteLog take_writes() { return std::move(writes_); }

 private:
  struct Flag {
    int to;
    int id;
    Pipes::Signal signal;
  };
  // A pipe's latest transfer of one window in one direction.
  struct Use {
    Layout layout;
    Layout::Footprint footprint;
    Access access;
    int member;
    Pipe pipe;
    uint32_t number;
    Here line;
  };
  struct Exchange {
    ElementSet written;
    std::vector<Use> uses;
  };

  const GlobalMemory& memory_;
  std::deque<Core> cores_;
  std::vector<Flag> raised_;
  std::map<int, Exchange> exchanges_;
  WriteLog writes_;
};

// Slots of an exchange that one side of a group fills and the other drains, used in turn: Ring,
// between cores. Turns count from 0. Each core does its part of a turn between `begin` and `end`.
class Channel {
 public:
  // `slots` is [groups, depth, ...]. It takes the flags from `first_flag` on, two for each slot.
  Channel(CoreGroup& group, const Global& slots, Unit producer, int first_flag);

  // Waits until the other side is done with the slot, and returns it.
  Global begin(Core& core, int64_t turn, Here line = Here::current());
  void end(Core& core, int64_t turn);

 private:
  bool produces(const Core& core) const { return (&core == &group_.cube()) == cube_produces_; }
  std::vector<Core*> other_side(const Core& core) const;
  int flag(int64_t turn, bool filled) const {
    return first_flag_ + static_cast<int>(turn % depth_) * 2 + (filled ? 1 : 0);
  }

  CoreGroup& group_;
  Global slots_;
  int64_t depth_;
  bool cube_produces_;
  int first_flag_;
};

}  // namespace optest::npu
