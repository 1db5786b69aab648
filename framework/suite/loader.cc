#include "optest/suite/loader.h"

#include <algorithm>
#include <map>
#include <unordered_map>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/io/file.h"
#include "optest/suite/readers.h"

namespace optest {
namespace {

namespace fs = std::filesystem;

const std::vector<std::string> kExtensions = {".textproto", ".txtpb", ".pbtxt", ".prototxt",
                                              ".json",      ".csv",   ".pb"};

// Files that people take for case files, and what to do with each.
const std::map<std::string, std::string> kAdvice = {
    {".xlsx", "is a spreadsheet; save it as CSV"},
    {".xls", "is a spreadsheet; save it as CSV"},
    {".ods", "is a spreadsheet; save it as CSV"},
    {".h5", "is no case file, but one can name it: case { golden: \"FILE.h5\" }"},
    {".npy", "is a tensor, for `run-op-test compare` or the field `file` of a case"},
};

std::vector<Path> files_under(const Path& folder) {
  std::vector<Path> files;
  for (fs::recursive_directory_iterator entry(folder), end; entry != end; ++entry) {
    const std::string name = entry->path().filename().string();
    const std::string extension = lowercase(entry->path().extension().string());
    // Excel keeps a lock file of that name beside a table that is open.
    if (name.starts_with('.') || name.starts_with("~$")) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory() && std::ranges::count(kExtensions, extension) > 0) {
      files.push_back(entry->path());
    }
  }
  std::ranges::sort(files);
  return files;
}

class Loader {
 public:
  Suite finish() { return std::move(suite_); }

  void add(const Path& path) {
    noting_errors([&] {
      if (fs::is_directory(path)) {
        add_folder(path);
      } else if (const std::optional<std::string> other = add_file(path)) {
        throw Error("{}: is no case file, but {}", path.string(), *other);
      }
    });
  }

 private:
  // Contracts, chips and reports may lie among the cases.
  void add_folder(const Path& folder) {
    const std::vector<Path> files = files_under(folder);
    size_t others = 0;
    for (const Path& file : files) noting_errors([&] { others += add_file(file) ? 1 : 0; });
    if (others == files.size()) {
      throw Error("{}: holds no case file ({})", folder.string(), join(kExtensions, ", "));
    }
  }

  // Returns what the file is, if it is another of ours.
  std::optional<std::string> add_file(const Path& path) {
    const auto [entry, first] = seen_.try_emplace(fs::weakly_canonical(path));
    if (!first) return entry->second;
    const std::string extension = lowercase(path.extension().string());
    if (extension == ".pb") {
      if (!read_binary_mlu_ops_case(path, map_file(path)->text(), suite_)) {
        entry->second = "a binary file of another kind, such as a report or an ONNX tensor";
      }
      return entry->second;
    }
    const auto advice = kAdvice.find(extension);
    if (advice != kAdvice.end() && fs::exists(path)) {
      throw Error("{}: {}", path.string(), advice->second);
    }
    if (extension == ".json" && map_file(path)->text().substr(0, 4096).find("\"dump_data_dir\"") !=
                                    std::string_view::npos) {
      return entry->second = "an msprobe dump, which `run-op-test audit FILE --save DIR` reads";
    }
    const size_t cases = suite_.cases.size();
    const size_t errors = suite_.errors.size();
    try {
      entry->second = read_cases(path, read_text(path), suite_);
    } catch (const Error&) {
      // The file is refused as a whole.
      suite_.cases.resize(cases);
      suite_.errors.resize(errors);
      throw;
    }
    if (!entry->second && suite_.cases.size() == cases && suite_.errors.size() == errors) {
      throw Error("{}: holds no case", path.string());
    }
    return entry->second;
  }

  template <class Step>
  void noting_errors(const Step& step) {
    try {
      step();
    } catch (const Error& error) {
      suite_.errors.emplace_back(error.what());
    } catch (const fs::filesystem_error& error) {
      suite_.errors.push_back(
          fmt::format("{}: {}", error.path1().string(), error.code().message()));
    }
  }

  Suite suite_;
  std::map<Path, std::optional<std::string>> seen_;
};

// What a name leaves out.
std::string fine_print(const Case& test) {
  std::string text;
  const auto add_stored = [&](const StoredValues& stored) {
    if (stored.file) text += fs::weakly_canonical(stored.file->path).string() + stored.file->name;
    for (const double value :
         stored.tensor.present() ? stored.tensor.to_doubles() : std::vector<double>{}) {
      text += fmt::format("{},", value);
    }
  };
  for (const CaseInput& input : test.inputs) add_stored(input.stored);
  add_stored(test.expected);
  for (const CaseOutput& output : test.more_outputs) add_stored(output.expected);
  for (const auto& [criterion, value] : test.thresholds) {
    text += fmt::format("{}{}", kCriterionNames[criterion], value);
  }
  return text;
}

// Reports and gates go by name. One case written twice runs once, and two cases can't share one.
void merge_namesakes(Suite& suite) {
  std::unordered_map<std::string, size_t> positions;
  std::vector<Case> kept;
  kept.reserve(suite.cases.size());
  for (Case& test : suite.cases) {
    const auto [entry, first] = positions.try_emplace(test.name, kept.size());
    if (first) {
      kept.push_back(std::move(test));
      continue;
    }
    Case& earlier = kept[entry->second];
    if (fine_print(earlier) != fine_print(test)) {
      suite.errors.push_back(
          fmt::format("{}: name: {} is also another case, at {}; give one of them a name",
                      test.source(), test.name, earlier.source()));
    }
    earlier.calls += test.calls;
    for (const std::string& tag : test.tags) {
      if (std::ranges::count(earlier.tags, tag) == 0) earlier.tags.push_back(tag);
    }
  }
  suite.cases = std::move(kept);
}

}  // namespace

Suite load_suite(const std::vector<Path>& paths) {
  Loader loader;
  for (const Path& path : paths) loader.add(path);
  Suite suite = loader.finish();
  merge_namesakes(suite);
  // Messages quote what they complain of, which may be most of a file.
  for (std::string& error : suite.errors) error = shortened(error, 3000);
  return suite;
}

bool Selection::admits(const Case& test) const {
  const auto matches = [&](const std::string& glob) { return glob_matches(glob, test.name); };
  const auto carried = [&](const std::string& tag) {
    return std::ranges::count(test.tags, tag) > 0;
  };
  return (filters.empty() || std::ranges::any_of(filters, matches)) &&
         (tags.empty() || std::ranges::any_of(tags, carried)) &&
         std::ranges::none_of(excluded_tags, carried);
}

}  // namespace optest
