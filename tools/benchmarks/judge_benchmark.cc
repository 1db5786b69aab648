// Times one step of a case in process, for speed.py. It takes that step once for each line of
// standard input, and prints the seconds that it took, and how many of them were the NPU model's.
//
// Usage: optest-judge-benchmark STEP OP OUTPUT.npy INPUT.npy...
//   judge  reference, judgement and all metrics
//   model  the kernel on the NPU model, with every check on
//   fill   uniform values for the first input
//   read   one pass over the tensors that does nothing else, as the limit for the judge
//   sweep  all 2^32 float32 inputs on the NPU model

#include <algorithm>
#include <chrono>
#include <cstring>
#include <functional>
#include <iostream>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "optest/backend/factory.h"
#include "optest/base/error.h"
#include "optest/base/parallel.h"
#include "optest/base/simd.h"
#include "optest/check/generate/sweep.h"
#include "optest/io/tensor_file.h"
#include "optest/judge/judge.h"
#include "optest/op/registry.h"
#include "optest/runner/case_runner.h"

namespace optest {
namespace {

double seconds_of(const std::function<void()>& step) {
  const auto start = std::chrono::steady_clock::now();
  step();
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
}

void read_through(const Tensor& tensor) {
  parallel_ranges(tensor.storage()->size() / 8, 1 << 16, [&](int64_t first, int64_t count) {
    vectorised([bytes = tensor.data() + 8 * first, count] {
      uint64_t seen = 0;
      for (int64_t i = 0; i < count; ++i) {
        uint64_t word = 0;
        std::memcpy(&word, bytes + 8 * i, 8);
        seen |= word;
      }
      [[maybe_unused]] const volatile uint64_t kept = seen;
    });
  });
}

// The NPU model, with a clock around it.
class TimedModel : public Backend {
 public:
  std::string name() const override { return model_->name(); }
  bool is_foreign() const override { return false; }
  int usual_repeats() const override { return 1; }
  KernelRun run(const Request& request) override {
    KernelRun outcome;
    seconds += seconds_of([&] { outcome = model_->run(request); });
    if (outcome.status != KernelRun::Status::kRan) throw Error("{}", outcome.message);
    return outcome;
  }

  double seconds = 0;

 private:
  std::unique_ptr<Backend> model_ = make_backend("npu", {});
};

void sweep(const Operator& op, TimedModel& model) {
  for (const Case& test : sweep_cases(op, DType::kFloat32, {})) {
    const pb::CaseResult result = run_case(test, model, {});
    if (result.status() != pb::PASSED) throw Error("{}: {}", test.name, result.message());
  }
}

void serve(const std::string& step, const Call& call, const Tensor& output) {
  TimedModel model;
  const std::map<std::string, std::function<void()>> steps = {
      {"judge",
       [&] {
         if (const Verdict verdict = judge(call, output, {}); !verdict.passed()) {
           throw Error("{}", verdict.explanation());
         }
       }},
      {"model", [&] { model.run({call, output}); }},
      {"fill", [&] { fill(call.inputs[0], Pattern::uniform(-1, 1), 0, 0); }},
      {"read",
       [&] {
         std::ranges::for_each(call.inputs, [](const Tensor& input) {
           if (input.present()) read_through(input);
         });
         read_through(output);
       }},
      {"sweep", [&] { sweep(*call.signature.op, model); }}};
  for (std::string line; std::getline(std::cin, line);) {
    model.seconds = 0;
    const double seconds = seconds_of(steps.at(step));
    std::cout << seconds << ' ' << model.seconds << '\n' << std::flush;
  }
}

}  // namespace
}  // namespace optest

int main(int argc, char** argv) try {
  using namespace optest;
  if (argc < 5) throw Error("usage: optest-judge-benchmark STEP OP OUTPUT.npy INPUT.npy...");
  const auto load = [](const char* path) { return TensorFile::parse(path).load().tensor.clone(); };
  std::vector<Tensor> inputs;
  for (const char* path : std::span(argv + 4, argc - 4)) inputs.push_back(load(path));
  serve(argv[1], make_call(Registry::global()[argv[2]], inputs, {}), load(argv[3]));
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 2;
}
