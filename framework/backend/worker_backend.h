#pragma once

#include <memory>
#include <string>
#include <utility>

#include "optest/backend/backend.h"
#include "optest/backend/session.h"

namespace optest {

// Internal: Python modules, PyTorch devices and plugins, which all run in a worker.
class WorkerBackend : public Backend {
 public:
  WorkerBackend(std::string name, std::unique_ptr<Session> session)
      : name_(std::move(name)), session_(std::move(session)) {}

  std::string name() const override { return name_; }
  bool offers(const Signature& signature, bool in_place) override;
  bool takes_negative_strides() const override {
    return !session_->welcome().value("torch_tensors", false);
  }
  void restart() override { session_->stop(); }
  Outcome run(const Request& request) override;

 private:
  std::string name_;
  std::unique_ptr<Session> session_;
};

}  // namespace optest
