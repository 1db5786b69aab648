#include "optest/backend/exchange_folder.h"

#include "optest/backend/content_hash.h"
#include "optest/base/error.h"
#include "optest/base/text.h"
#include "optest/io/packed.h"
#include "optest/op/stored_names.h"

namespace optest {
namespace {

namespace fs = std::filesystem;

// It has a line with the digest of the inputs, and one with the digest of any output that was in
// the folder before those inputs were exported.
constexpr const char* kStamp = "inputs.stamp";

struct StampHash {
  std::string_view prefix;
  uint64_t (*of)(std::string_view);
};
constexpr StampHash kCurrentHash = {"xxh3:", content_hash};
constexpr StampHash kVersion1Hash = {"", stable_hash};

const StampHash& hash_used_in(const std::string& stamp) {
  return stamp.starts_with(kCurrentHash.prefix) ? kCurrentHash : kVersion1Hash;
}

std::string inputs_digest(const Call& call, const StampHash& hash) {
  std::string hashes;
  for (const Tensor& input : call.inputs) {
    if (input.present()) hashes += std::to_string(hash.of(pack(input))) + ",";
  }
  return fmt::format("{}{:016x}", hash.prefix, hash.of(hashes));
}

bool is_stamp_of(const Call& call, const std::string& stamp) {
  return stamp.starts_with(inputs_digest(call, hash_used_in(stamp)));
}

// With its time, so that the same bytes written afresh count as new. Times are never compared
// for order: a board's clock may say anything.
std::string file_digest(const Path& file, const StampHash& hash) {
  return fmt::format("{:016x}@{}", hash.of(map_file(file)->text()),
                     fs::last_write_time(file).time_since_epoch().count());
}

}  // namespace

ExchangeFolder::ExchangeFolder(const Path& root, const std::string& case_name) {
  // Only plain characters, so that no name leads out of the root. The hash keeps names apart.
  std::string plain = case_name.substr(0, 60);
  for (char& c : plain) {
    if (std::isalnum(static_cast<unsigned char>(c)) == 0) c = '_';
  }
  path_ = root / fmt::format("{}-{:08x}", plain, stable_hash(case_name) >> 32);
}

std::optional<Path> ExchangeFolder::find_output(const std::string& stem) const {
  std::optional<Path> found;
  for (const char* extension : {".npy", ".bin", ".h5", ".npz", ".safetensors"}) {
    const std::string name = stem + extension;
    if (!fs::exists(path_ / name)) continue;
    if (found) {
      throw Error("{} holds both {} and {}; remove one", path_.string(), found->filename().string(),
                  name);
    }
    found = path_ / name;
  }
  return found;
}

void ExchangeFolder::stamp(const Call& call) const {
  if (fs::exists(path_ / kStamp) && is_stamp_of(call, read_text(path_ / kStamp))) return;
  std::string old;
  for (const size_t i : call.signature.present_outputs()) {
    const std::optional<Path> output = find_output(stored_name(*call.signature.op, i));
    old += (old.empty() ? "" : " ") + (output ? file_digest(*output, kCurrentHash) : "-");
  }
  write_file(path_ / kStamp, fmt::format("{}\n{}\n", inputs_digest(call, kCurrentHash), old));
}

std::optional<std::string> ExchangeFolder::staleness(const Call& call, const Path& output) const {
  if (!fs::exists(path_ / kStamp)) return std::nullopt;
  const std::string stamp = read_text(path_ / kStamp);
  if (!is_stamp_of(call, stamp)) {
    return "the folder was exported with other inputs; use the same --seed and case file, or "
           "export again";
  }
  if (stamp.find(file_digest(output, hash_used_in(stamp))) != std::string::npos) {
    return "it is left from other inputs, as it was there before these were exported; run the "
           "kernel again";
  }
  return std::nullopt;
}

}  // namespace optest
