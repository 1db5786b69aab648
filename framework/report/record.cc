#include "optest/report/record.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/utsname.h>

#include <ctime>
#include <fstream>

#include "optest/base/memory.h"
#include "optest/base/parallel.h"
#include "optest/base/quoting.h"
#include "optest/base/simd.h"
#include "optest/base/text.h"
#include "optest/report/version.h"

namespace optest {
namespace {

constexpr Names<VectorWidth, 3> kWidthNames{"vector width", {"baseline", "avx2", "avx512"}};

std::string processor_name() {
  std::ifstream info("/proc/cpuinfo");
  for (std::string line; std::getline(info, line);) {
    if (line.starts_with("model name")) return printable(trim(line.substr(line.find(':') + 1)));
  }
  return "unknown";
}

}  // namespace

void record_verdict(const Verdict& verdict, pb::Accuracy& accuracy) {
  accuracy.Clear();
  pb::Metrics& metrics = *accuracy.mutable_metrics();
  metrics.set_diff1(verdict.metrics.diff1);
  metrics.set_diff2(verdict.metrics.diff2);
  metrics.set_diff3(verdict.metrics.diff3);
  metrics.set_diff3_2(verdict.metrics.diff3_2);
  metrics.set_max_ulp(verdict.metrics.max_ulp);
  metrics.set_mean_ulp(verdict.metrics.mean_ulp);
  metrics.set_bias(verdict.metrics.bias);
  metrics.set_limit_used(verdict.metrics.limit_used);
  for (const Check& check : verdict.checks) {
    pb::Threshold& threshold = *accuracy.add_thresholds();
    threshold.set_metric(check.metric);
    threshold.set_value(check.value);
    threshold.set_threshold(check.threshold);
    threshold.set_source(printable(check.source));
    threshold.set_passed(check.passed);
  }
  if (const std::optional<Element>& element = verdict.worst) {
    pb::Element& worst = *accuracy.mutable_worst();
    worst.mutable_index()->Add(element->index.begin(), element->index.end());
    worst.set_got(element->got);
    worst.set_expected(element->expected);
    worst.set_limit(element->limit);
    worst.set_got_text(element->got_text);
    worst.set_expected_text(element->expected_text);
    worst.set_operands(printable(element->operands));
  }
  accuracy.set_judged(verdict.counts.judged);
  accuracy.set_wrong(verdict.counts.wrong);
  accuracy.set_wrong_is_upper_bound(verdict.counts.unrefined > 0);
  accuracy.set_flushed(verdict.counts.flushed);
  accuracy.set_unjudged(verdict.counts.unjudged);
  accuracy.set_weak(verdict.weak);
}

void record_work(const Signature& signature, const std::optional<ModelledRun>& modelled,
                 pb::CaseResult& result) {
  const Work work = work_of(signature);
  result.mutable_work()->set_bytes(work.bytes);
  result.mutable_work()->set_operations(work.operations);
  if (!modelled) return;

  const npu::Chip& chip = *modelled->chip;
  const auto cycles = static_cast<double>(modelled->cycles);
  pb::Modelled& out = *result.mutable_modelled();
  out.set_chip(printable(chip.name));
  out.set_cycles(modelled->cycles);
  out.set_microseconds(cycles / chip.clock_mhz);
  out.set_cores(modelled->cores);
  if (cycles == 0) return;
  const double peak = chip.peak_operations_per_cycle(work.unit, signature.data_type());
  out.set_io_efficiency(work.bytes / (cycles * chip.global_bytes_per_cycle));
  out.set_compute_efficiency(work.operations / (cycles * peak));
  out.set_bottleneck(out.io_efficiency() >= out.compute_efficiency() ? "io" : "compute");
}

void record_run(const std::string& backend, const Contract& contract, uint64_t seed, pb::Run& run) {
  run.set_version(version());
  run.set_seed(seed);
  run.set_backend(printable(backend));
  run.set_contract(printable(contract.name));
  run.set_contract_digest(contract.digest);
  run.set_started_unix_seconds(std::time(nullptr));
  utsname system{};
  uname(&system);
  pb::Machine& machine = *run.mutable_machine();
  machine.set_processor(processor_name());
  machine.set_system(fmt::format("{} {} {}", system.sysname, system.release, system.machine));
  machine.set_threads(thread_count());
  machine.set_vector_width(std::string(kWidthNames[vector_width()]));
  machine.set_memory_bytes(usable_memory_bytes());
}

std::string digest_of(const npu::Chip& chip) {
  std::string facts =
      fmt::format("{} {} {} {} {} {} {} {} {} {} {} {} {}", chip.cube_cores, chip.vector_cores,
                  fmt::join(chip.capacity, ","), chip.l2_bytes, chip.global_bytes_per_cycle,
                  fmt::join(chip.route_bytes_per_cycle, ","), chip.read_latency, chip.write_latency,
                  chip.barrier_cycles, chip.flag_cycles, chip.scalar_cycles,
                  chip.with_scalar_operand.per_repeat, chip.with_scalar_operand.startup);
  // Stored baselines hold this digest, so "every type" keeps one value however many types there
  // are.
  constexpr uint64_t kEveryType = 0x1fff;
  for (const auto& [dtypes, cost] : chip.instructions) {
    const uint64_t types = dtypes.all() ? kEveryType : dtypes.to_ullong();
    facts += fmt::format(" {}:{}:{}", types, cost.per_repeat, cost.startup);
  }
  return fmt::format("{:016x}", stable_hash(facts));
}

}  // namespace optest
