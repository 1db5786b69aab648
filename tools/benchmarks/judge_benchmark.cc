// Times reference plus judgement in process, for reference_speed.py.
// Usage: optest-judge-benchmark OP OUTPUT.npy INPUT.npy...
// It judges once for each line of standard input, and prints the seconds that took.

#include <chrono>
#include <iostream>

#include "optest/io/tensor_file.h"
#include "optest/judge/judge.h"
#include "optest/op/registry.h"

int main(int argc, char** argv) try {
  using namespace optest;
  if (argc < 4) throw Error("usage: optest-judge-benchmark OP OUTPUT.npy INPUT.npy...");
  const auto load = [](const char* path) { return TensorFile::parse(path).load().tensor.clone(); };
  std::vector<Tensor> inputs;
  for (const char* path : std::span(argv + 3, argc - 3)) inputs.push_back(load(path));
  const Call call = make_call(Registry::global()[argv[1]], inputs, {});
  const Tensor output = load(argv[2]);
  for (std::string line; std::getline(std::cin, line);) {
    const auto start = std::chrono::steady_clock::now();
    const Verdict verdict = judge(call, output, {});
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (!verdict.passed()) throw Error("{}", verdict.explanation());
    std::cout << elapsed.count() << '\n' << std::flush;
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "error: " << error.what() << '\n';
  return 2;
}
