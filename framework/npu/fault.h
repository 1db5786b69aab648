#pragma once

#include <stdexcept>
#include <string>
#include <string_view>

#include "optest/npu/isa.h"
#include "optest/tensor/shape.h"

namespace optest::npu {

enum class FaultKind : uint8_t {
  kOverflow,
  kMisaligned,
  kOutOfBounds,
  kUninitialised,
  kReadAfterWrite,
  kWriteAfterRead,
  kWriteAfterWrite,
  kDeadlock,
  kWriteConflict,
  kUnwritten,
  kUnsupported,
  kBadOperand,
};
inline constexpr Names<FaultKind, 12> kFaultNames{
    "fault",
    {"scratchpad overflow", "misalignment", "access out of bounds", "read of unwritten bytes",
     "read-after-write hazard", "write-after-read hazard", "write-after-write hazard",
     "wait without a signal", "write conflict between cores", "output left unwritten",
     "unsupported instruction", "bad operand"}};

// Where in a launch something happened.
struct Site {
  int core = 0;
  Dims tile;  // the first index of the tile, if the kernel has named one
  Here line;

  std::string text() const;
};

std::string line_text(const Here& line);

// A bug in a kernel, which the model caught.
class Fault : public std::runtime_error {
 public:
  Fault(FaultKind kind, std::string_view detail);
  Fault(FaultKind kind, const Site& site, std::string_view detail);

  FaultKind kind() const { return kind_; }

 private:
  FaultKind kind_;
};

// The tiling that a case asks for can't be used. That is the caller's fault, not the kernel's.
class TilingError : public Error {
 public:
  using Error::Error;
};

}  // namespace optest::npu
