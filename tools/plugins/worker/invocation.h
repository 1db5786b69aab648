#pragma once

#include <memory>
#include <vector>

#include "optest/tensor/storage.h"
#include "unpacked_call.h"

namespace optest {

// One call, which can be made again to time it. Both ways return the reply.
class Invocation {
 public:
  Invocation(const OptestPlugin& plugin, Json message, std::byte* arena, int device);

  Json run();
  Json again(int calls, int core);

 private:
  Json complaint(int result) const;

  const OptestPlugin& plugin_;
  Json message_;
  UnpackedCall unpacked_;
  std::shared_ptr<Storage> workspace_;
  bool device_clock_ = false;
  double other_threads_seconds_;
  // A call in place, or with a written argument, overwrites an input. Each timed repeat puts the
  // input back first.
  struct Snapshot {
    std::byte* place;
    std::vector<std::byte> bytes;
  };
  std::vector<Snapshot> snapshots_;
};

}  // namespace optest
