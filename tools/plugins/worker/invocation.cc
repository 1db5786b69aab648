#include "invocation.h"

#include <fmt/format.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cstring>
#include <ctime>
#include <utility>

#include "optest/base/memory.h"
#include "plugin_device.h"

namespace optest {
namespace {

constexpr double kIdleSeconds = 200e-6;

// The processor time of all threads but this one.
double seconds_of_other_threads() {
  const auto read = [](clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return static_cast<double>(time.tv_sec) + 1e-9 * static_cast<double>(time.tv_nsec);
  };
  return -read(CLOCK_THREAD_CPUTIME_ID) + read(CLOCK_PROCESS_CPUTIME_ID);
}

// Moves this thread to that core, and leaves it free to move on.
void start_out_on(int core) {
  cpu_set_t allowed;
  if (core < 0 || core >= CPU_SETSIZE || sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
      !CPU_ISSET(core, &allowed)) {
    return;
  }
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(core, &one);
  sched_setaffinity(0, sizeof one, &one);
  sched_setaffinity(0, sizeof allowed, &allowed);
}

// Each line is read and written, as a plain fill may bypass the caches.
void clear_host_caches() {
  constexpr size_t kLineBytes = 64;
  static std::vector<uint8_t> filler(size_t{256} << 20);
  for (size_t i = 0; i < filler.size(); i += kLineBytes) ++filler[i];
  asm volatile("" : : "r"(filler.data()) : "memory");
}

}  // namespace

Invocation::Invocation(const OptestPlugin& plugin, Json message, std::byte* arena, int device)
    : plugin_(plugin),
      message_(std::move(message)),
      unpacked_(message_, arena, device),
      other_threads_seconds_(seconds_of_other_threads()) {
  if (!message_.contains("keep")) return;
  const Json& outputs = message_.at("outputs");
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i].contains("writes") || (i == 0 && message_.at("in_place") == true)) {
      const std::span<std::byte> storage = unpacked_.storage_of(outputs[i]);
      snapshots_.push_back({storage.data(), {storage.begin(), storage.end()}});
    }
  }
}

Json Invocation::run() {
  constexpr int64_t kGuard = 256;
  OptestCall& call = unpacked_.call;
  call.workspace_bytes = plugin_.workspace_bytes != nullptr ? plugin_.workspace_bytes(&call) : 0;
  if (std::cmp_greater(call.workspace_bytes, usable_memory_bytes())) {
    return {{"status", "failed"},
            {"message",
             fmt::format("the plugin asks for {} bytes of workspace", call.workspace_bytes)}};
  }
  workspace_ = Storage::allocate(static_cast<int64_t>(call.workspace_bytes) + 2 * kGuard);
  const std::span bytes(workspace_->data(), workspace_->size());
  const auto poison = static_cast<std::byte>(message_.at("poison").get<int>());
  std::ranges::fill(bytes, poison);
  unpacked_.set_workspace(bytes, kGuard);

  const int result = plugin_.run(&call);
  unpacked_.write_back();

  device_clock_ = call.device_seconds >= 0;
  Json reply = {
      {"status", "ok"},
      {"wrote_output", true},
      {"had_workspace", call.workspace_bytes > 0},
      {"device_clock", device_clock_},
      {"cold_caches", call.wants_cold_caches != 0 && (!device_clock_ || call.cleared_caches != 0)}};
  if (result != OPTEST_OK) {
    reply.update(complaint(result));
  } else if (std::ranges::count(bytes.first(kGuard), poison) +
                 std::ranges::count(bytes.last(kGuard), poison) !=
             2 * kGuard) {
    reply.update({{"status", "stray"}, {"message", "the kernel wrote outside its workspace"}});
  }
  if (device_clock_) reply["seconds"] = call.device_seconds;
  return reply;
}

Json Invocation::again(int calls, int core) {
  // A kernel's own threads may be waiting on that core, so only one without any is moved.
  const double others = seconds_of_other_threads();
  if (others - std::exchange(other_threads_seconds_, others) < kIdleSeconds) start_out_on(core);
  OptestCall& call = unpacked_.call;
  std::vector<double> times(calls);
  for (double& seconds : times) {
    for (const auto& [place, bytes] : snapshots_) std::ranges::copy(bytes, place);
    if (call.wants_cold_caches != 0 && !device_clock_) clear_host_caches();
    call.device_seconds = -1;
    const auto start = std::chrono::steady_clock::now();
    const int result = plugin_.run(&call);
    const std::chrono::duration<double> elapsed = std::chrono::steady_clock::now() - start;
    if (result != OPTEST_OK) return complaint(result);
    seconds = device_clock_ ? call.device_seconds : elapsed.count();
  }
  return {{"status", "ok"}, {"times", times}};
}

Json Invocation::complaint(int result) const {
  const OptestCall& call = unpacked_.call;
  std::string message(call.error, strnlen(call.error, sizeof call.error));
  const bool skips = result == OPTEST_UNSUPPORTED;
  if (message.empty()) {
    message = skips ? "the plugin does not support this call"
                    : fmt::format("the plugin returned {}", result);
  }
  if (const std::optional<std::string> fault = device_fault(plugin_, call.device)) {
    return {{"status", "crashed"},
            {"message", fmt::format("the device faulted: {}\n{}", *fault, message)},
            {"restart", true}};
  }
  return {{"status", skips ? "unsupported" : "raised"}, {"message", message}};
}

}  // namespace optest
