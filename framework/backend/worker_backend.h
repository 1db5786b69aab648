#pragma once

#include <memory>
#include <string>
#include <utility>

#include "optest/backend/backend.h"
#include "optest/backend/cpu_fallbacks.h"
#include "optest/backend/session.h"

namespace optest {

// Internal: Python modules, PyTorch devices and plugins, which all run in a worker.
class WorkerBackend : public Backend {
 public:
  WorkerBackend(std::string name, std::unique_ptr<Session> session, std::string file = "")
      : name_(std::move(name)), file_(std::move(file)), session_(std::move(session)) {}

  std::string name() const override { return name_; }
  bool offers(const Signature& signature, bool in_place) override;
  bool takes_negative_strides() const override {
    return !session_->welcome().contains("torch_tensors") ||
           session_->welcome()["torch_tensors"] != true;
  }
  std::vector<std::string> doubts() const override;
  void restart() override {
    session_->stop();
    fallbacks_.forget_worker();
  }
  std::shared_ptr<Storage> allocate(int64_t bytes) override {
    return session_->tensors().allocate(bytes);
  }
  KernelRun run(const Request& request) override;
  std::string kernel_file() const override { return file_; }
  DeviceFacts device_facts() const override;
  bool can_be_timed() const override { return true; }
  std::unique_ptr<Stopwatch> stopwatch(const Request& request) override;

 private:
  WorkerReply ask_to_run(const Request& request);

  std::string name_;
  std::string file_;
  std::unique_ptr<Session> session_;
  CpuFallbacks fallbacks_;
};

}  // namespace optest
