#include "optest/report/journal.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <cstring>
#include <utility>

#include "optest/base/error.h"
#include "optest/base/text.h"
#include "optest/io/text/protobuf_versions.h"

namespace optest {
namespace {

constexpr std::string_view kFirstLine = "optest journal 1\n";
// A write outlives the process. Only a loss of power needs a sync, which is far slower.
constexpr std::chrono::seconds kSyncInterval(1);

struct RecordHead {
  uint64_t size;
  uint64_t hash;
};

std::string record_of(const google::protobuf::Message& message) {
  const std::string body = message.SerializeAsString();
  const RecordHead head{body.size(), stable_hash(body)};
  return std::string(reinterpret_cast<const char*>(&head), sizeof head) + body;
}

// Takes one record off the front. False if it is torn.
bool take_record(std::string_view& bytes, google::protobuf::Message& message) {
  RecordHead head{};
  if (bytes.size() < sizeof head) return false;
  std::memcpy(&head, bytes.data(), sizeof head);
  if (head.size > bytes.size() - sizeof head || head.size > INT_MAX) return false;
  const std::string body(bytes.substr(sizeof head, head.size));
  bytes.remove_prefix(sizeof head + head.size);
  return stable_hash(body) == head.hash && message.ParseFromString(body);
}

void write_all(int descriptor, const std::string& bytes) {
  for (size_t done = 0; done < bytes.size();) {
    const ssize_t count = write(descriptor, bytes.data() + done, bytes.size() - done);
    if (count < 0) throw Error("{}", system_reason());
    done += count;
  }
}

}  // namespace

Path journal_path(const Path& report) { return report.string() + ".journal"; }

Journal::Journal(Path report, const pb::Report& so_far) : report_(std::move(report)) {
  pb::Report head;
  head.set_format_version(so_far.format_version());
  *head.mutable_run() = so_far.run();
  *head.mutable_errors() = so_far.errors();
  std::string bytes = std::string(kFirstLine) + record_of(head);
  for (const pb::CaseResult& result : so_far.cases()) bytes += record_of(result);
  try {
    replace_file(journal_path(report_), [&](const Path& temporary) {
      descriptor_ = open(temporary.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
      if (descriptor_ < 0) throw Error("{}", system_reason());
      write_all(descriptor_, bytes);
    });
  } catch (const Error&) {
    if (descriptor_ >= 0) close(descriptor_);
    throw;
  }
}

Journal::~Journal() { close(descriptor_); }

void Journal::append(const pb::CaseResult& result) {
  try {
    write_all(descriptor_, record_of(result));
  } catch (const Error& error) {
    throw Error("can't write {}: {}", journal_path(report_).string(), error.what());
  }
  if (std::chrono::steady_clock::now() - last_sync_ < kSyncInterval) return;
  fdatasync(descriptor_);
  last_sync_ = std::chrono::steady_clock::now();
  synced_ = true;
}

void Journal::discard() {
  if (const int report = synced_ ? open(report_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK) : -1;
      report >= 0) {
    fdatasync(report);
    close(report);
  }
  // Another run towards the same path may have put its own there since.
  const Path path = journal_path(report_);
  struct stat ours{};
  struct stat there{};
  if (fstat(descriptor_, &ours) == 0 && stat(path.c_str(), &there) == 0 &&
      ours.st_ino == there.st_ino) {
    unlink(path.c_str());
  }
}

std::optional<pb::Report> parse_journal(std::string_view bytes) {
  if (!bytes.starts_with(kFirstLine)) return std::nullopt;
  bytes.remove_prefix(kFirstLine.size());
  const QuietProtobuf silence;
  pb::Report report;
  if (!take_record(bytes, report)) return std::nullopt;
  for (pb::CaseResult result; take_record(bytes, result);) report.add_cases()->Swap(&result);
  report.set_complete(false);
  return report;
}

pb::Report read_journal(const Path& report) {
  const Path path = journal_path(report);
  std::optional<pb::Report> found = parse_journal(map_file(path)->text());
  if (!found) throw Error("{}: is not a journal, or is damaged; remove it", path.string());
  return std::move(*found);
}

}  // namespace optest
