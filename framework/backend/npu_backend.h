#pragma once

#include <string>
#include <utility>

#include "optest/backend/backend.h"
#include "optest/config/chip_file.h"

namespace optest {

// Runs each operator's own tiled kernel on the software model of a chip.
class NpuBackend : public Backend {
 public:
  explicit NpuBackend(ChipFile chip, bool tracing = false)
      : chip_(std::move(chip)), tracing_(tracing) {}

  std::string name() const override { return "npu:" + chip_.chip.name; }
  Contract contract() const override { return chip_.contract; }
  bool is_foreign() const override { return false; }
  int usual_repeats() const override { return 1; }
  KernelRun run(const Request& request) override;
  const npu::Chip* modelled_chip() const override { return &chip_.chip; }
  bool is_reentrant() const override { return true; }

 private:
  void launch(npu::Device& device, const Request& request) const;

  ChipFile chip_;
  bool tracing_;
};

}  // namespace optest
