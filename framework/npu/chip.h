#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <string>

#include "optest/npu/isa.h"
#include "optest/tensor/dtype.h"

namespace optest::npu {

// An instruction of r repeats (or fractals) costs per_repeat * r + startup cycles.
struct Cost {
  int64_t per_repeat = 0;
  int64_t startup = 0;

  int64_t cycles(int64_t repeats) const { return per_repeat * repeats + startup; }
};

struct Instruction {
  std::bitset<kDTypeCount> dtypes;  // none, if the chip lacks it
  Cost cost;
};

// The facts of one chip. They are read from chip files: see config/chip_file.h.
struct Chip {
  std::string name;
  int cube_cores = 0;
  int vector_cores = 0;
  double clock_mhz = 0;
  std::array<int64_t, kSpaceCount> capacity{};
  int64_t l2_bytes = 0;
  double global_bytes_per_cycle = 0;  // shared by all cores
  std::array<double, kRouteCount> route_bytes_per_cycle{};
  int64_t read_latency = 0;
  int64_t write_latency = 0;
  int64_t barrier_cycles = 0;
  int64_t flag_cycles = 0;
  int64_t scalar_cycles = 0;
  Cost with_scalar_operand;  // of add, sub, mul, max and min
  std::array<Instruction, kOpCount> instructions{};

  int cores(Unit unit) const { return unit == Unit::kCube ? cube_cores : vector_cores; }
  int64_t bytes(Space space) const { return capacity[index_of(space)]; }
  const Cost& cost(Op op) const { return instructions[index_of(op)].cost; }
  bool has(Op op, DType dtype) const { return instructions[index_of(op)].dtypes[index_of(dtype)]; }

  // What all cores of a unit can do in a cycle, for data of this type.
  double peak_operations_per_cycle(Unit unit, DType dtype) const;
  // The cycles that one fractal of this type takes.
  int64_t fractal_cycles(DType dtype) const {
    return cost(Op::kMatmul).per_repeat * (dtype == DType::kFloat32 ? 2 : 1);
  }
};

}  // namespace optest::npu
