#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <vector>

#include "optest/accuracy/contract.h"
#include "optest/npu/tiling.h"
#include "optest/npu/timeline.h"
#include "optest/op/call.h"

namespace optest {

struct Request {
  const Call& call;
  // Poisoned, and the first input itself where the case runs in place.
  Tensor output;
  std::byte poison{};  // for any workspace too
  std::string case_name;
  npu::Tiling tiling;
  std::vector<bool> fractal_inputs;
  bool fractal_output = false;
  bool in_place = false;
  // The call is illegal and should be refused. Its output is then only a guess.
  bool illegal = false;
  // The outputs after the first, absent or not. Each is poisoned, but for a written argument, which
  // is that input of `call` itself; the same goes for the first.
  std::vector<Tensor> more_outputs;
  bool cold_caches = false;  // for a stopwatch: clear the caches before each call

  const Tensor& output_at(size_t index) const {
    return index == 0 ? output : more_outputs.at(index - 1);
  }
};

// What the NPU model says of a run. None of it is measured.
struct ModelledRun {
  const npu::Chip* chip = nullptr;
  int64_t cycles = 0;
  int cores = 0;
  std::vector<npu::TraceSpan> trace;
};

// How one run of a kernel ended. Whether its output is right is for the judge to say.
struct KernelRun {
  enum class Status : uint8_t {
    kRan,
    kRaised,  // it reported an error, which is the right answer to an illegal call
    kFailed,  // it broke a rule that the backend checks, other than these:
    kCrashed,
    kHung,
    kChangedInput,
    kStrayWrite,
  };

  Status status = Status::kRan;
  std::string message;
  // Whether the kernel was handed our output, rather than having its result copied there.
  bool wrote_output_itself = true;
  std::vector<std::string> checks;  // that the backend itself had in force
  std::optional<ModelledRun> modelled;
  std::optional<double> device_seconds;
  std::string error_type;               // of what it raised, such as NameError, if that is known
  std::optional<size_t> faulty_output;  // that `message` is about, if it is about one
  std::vector<size_t> omitted_outputs;  // optional ones that the kernel does not give
  std::vector<std::string> notes;       // what a reader of the result should know
};
using Outcome = KernelRun;  // its first released name

// Where kernels run. Whatever is not known is empty.
struct DeviceFacts {
  std::string name;
  std::vector<std::string> libraries;  // each with its version
  std::vector<std::string> settings;   // that trade precision for speed, as NAME=VALUE
};

// A kernel crashed, hung or raised an error while it was being timed.
class TimingFailure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

// Repeats one call. Until it is destroyed, its backend runs nothing else, and between bursts the
// kernel's threads are held still.
class Stopwatch {
 public:
  virtual ~Stopwatch() = default;

  // Whether the times come from the device's own timer.
  virtual bool has_device_clock() const = 0;
  // Whether the kernel runs on this machine's processor.
  virtual bool runs_on_host() const = 0;
  // Whether the caches are cleared before each call.
  virtual bool has_cold_caches() const { return false; }
  // The seconds of each call, which start out on that core. Throws TimingFailure.
  virtual std::vector<double> burst(int calls, int core) = 0;
};

// Something that runs the kernel under test.
class Backend {
 public:
  virtual ~Backend() = default;

  virtual std::string name() const = 0;
  // What it is held to where the user names no contract.
  virtual Contract contract() const { return {}; }
  // A foreign kernel is handed illegal calls, and must refuse them itself.
  virtual bool is_foreign() const { return true; }
  // Once with each poison, for a kernel that may keep state or depend on what it overwrites.
  virtual int usual_repeats() const { return 2; }

  // Whether it has a kernel that takes such a call, as far as it can tell without running one.
  virtual bool offers(const Signature& /*signature*/, bool /*in_place*/) { return true; }
  virtual bool takes_negative_strides() const { return true; }
  // What looks like a slip in the user's file, and would leave something untested in silence.
  virtual std::vector<std::string> doubts() const { return {}; }
  // Makes the kernels forget every call so far.
  virtual void restart() {}

  // For a tensor that `run` is to get, so that the backend need not copy it.
  virtual std::shared_ptr<Storage> allocate(int64_t bytes) { return Storage::allocate(bytes); }
  // Throws Unsupported to skip the case, and Error where the fault is not the kernel's.
  virtual KernelRun run(const Request& request) = 0;

  // The chip, for a backend that models one. Its cycles then stand in for time.
  virtual const npu::Chip* modelled_chip() const { return nullptr; }
  // Whether `run` may be called from several threads at once.
  virtual bool is_reentrant() const { return false; }
  // The file that holds the kernels, if there is one.
  virtual std::string kernel_file() const { return ""; }
  // As of the last call, since a kernel may load a library or change a setting.
  virtual DeviceFacts device_facts() const { return {}; }
  virtual bool can_be_timed() const { return false; }
  // Only for a backend that can be timed. Throws TimingFailure.
  virtual std::unique_ptr<Stopwatch> stopwatch(const Request& /*request*/) { return nullptr; }
};

}  // namespace optest
