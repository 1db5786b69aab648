#include "optest/batch/console.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "optest/base/quoting.h"
#include "optest/report/result_text.h"

namespace optest {
namespace {

// A reader that has gone away must not cost the run its report, so failures are ignored.
void emit(std::FILE* stream, const std::string& text) {
  std::fwrite(text.data(), 1, text.size(), stream);
  std::fflush(stream);
}

size_t terminal_width() {
  winsize size{};
  return ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

bool is_terminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDOUT_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

}  // namespace

Console::Console(size_t total, Listing listing)
    : total_(total),
      listing_(listing),
      terminal_(is_terminal()),
      colour_(terminal_ && std::getenv("NO_COLOR") == nullptr) {}

void Console::starting(const std::string& case_name) {
  if (!terminal_) return;
  constexpr size_t kCells = 20;
  const std::string bar =
      fmt::format("[{:<{}}] {}/{}{} {}", std::string(kCells * done_ / total_, '='), kCells, done_,
                  total_, failed_ > 0 ? fmt::format(", {} failed", failed_) : "", case_name);
  clear_bar();
  emit(stdout, bar.substr(0, terminal_width() - 1));
  bar_shown_ = true;
}

void Console::finished(const pb::CaseResult& result) {
  ++done_;
  const pb::Status status = result.status();
  if (status == pb::FAILED) ++failed_;
  if (status == pb::PASSED && listing_ != Listing::kAll) return;
  if (status != pb::INVALID && listing_ == Listing::kNone) return;
  // The result may come from a file that anyone wrote.
  std::string text = printable(result_text(result, /*with_advice=*/false));
  if (status == pb::INVALID) {
    error(text);
    return;
  }
  if (colour_) {
    const int yellow_or_red = status == pb::SKIPPED ? 33 : 31;
    text = fmt::format("\x1B[{}m{}\x1B[0m{}", status == pb::PASSED ? 32 : yellow_or_red,
                       text.substr(0, 4), text.substr(4));
  }
  print(text);
}

void Console::print(const std::string& text) {
  clear_bar();
  emit(stdout, text + "\n");
}

void Console::error(const std::string& message) {
  clear_bar();
  emit(stderr, "error: " + printable(message) + "\n");
}

void Console::note(const std::string& message) {
  clear_bar();
  emit(stderr, "note: " + printable(message) + "\n");
}

void Console::summary(const Totals& totals) {
  clear_bar();
  emit(stdout, totals.text() + "\n");
}

void Console::clear_bar() {
  if (std::exchange(bar_shown_, false)) emit(stdout, "\r\x1B[K");
}

}  // namespace optest
