#pragma once

#include <string>

#include "optest/backend/backend.h"
#include "optest/io/file.h"

namespace optest {

// Takes each output from a folder that `export` wrote, and that a device elsewhere has filled.
class FilesBackend : public Backend {
 public:
  // Throws Error if there is no such folder.
  explicit FilesBackend(Path root);

  std::string name() const override { return "files:" + root_.string(); }
  int usual_repeats() const override { return 1; }
  KernelRun run(const Request& request) override;

 private:
  Path root_;
};

}  // namespace optest
