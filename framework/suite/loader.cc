#include "optest/suite/loader.h"

#include <algorithm>
#include <set>
#include <unordered_map>

#include "optest/base/text.h"
#include "optest/suite/readers.h"
#include "optest/suite/text_format.h"

namespace optest {
namespace {

namespace fs = std::filesystem;

const std::vector<std::string> kExtensions = {".textproto", ".txtpb", ".pbtxt",
                                              ".prototxt",  ".json",  ".csv"};

std::vector<Path> files_under(const Path& path) {
  if (!fs::is_directory(path)) return {path};
  std::vector<Path> files;
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path)) {
    const bool hidden = entry.path().filename().string().starts_with('.');
    const std::string extension = lowercase(entry.path().extension().string());
    if (!hidden && !entry.is_directory() && std::ranges::count(kExtensions, extension) > 0) {
      files.push_back(entry.path());
    }
  }
  if (files.empty()) {
    throw Error("{}: holds no case file ({})", path.string(), join(kExtensions, ", "));
  }
  std::ranges::sort(files);
  return files;
}

void read_file(const Path& path, Suite& suite) {
  const size_t found = suite.cases.size() + suite.errors.size();
  if (lowercase(path.extension().string()) == ".csv") {
    read_pypto_table(path, read_text(path), suite);
  } else if (const std::string text = read_as_text_format(path); is_mlu_ops_case(text)) {
    read_mlu_ops_case(path, text, suite);
  } else {
    read_case_file(path, text, suite);
  }
  if (suite.cases.size() + suite.errors.size() == found) {
    throw Error("{}: holds no case", path.string());
  }
}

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
  for (const auto& [criterion, value] : test.thresholds) {
    text += fmt::format("{}{}", kCriterionNames[criterion], value);
  }
  return text;
}

// Reports and gates go by name. One case written twice runs once, and two cases can't share one.
void merge_namesakes(Suite& suite) {
  std::unordered_map<std::string, size_t> positions;
  std::vector<Case> kept;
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
    for (const std::string& tag : test.tags) {
      if (std::ranges::count(earlier.tags, tag) == 0) earlier.tags.push_back(tag);
    }
  }
  suite.cases = std::move(kept);
}

}  // namespace

Suite load_suite(const std::vector<Path>& paths) {
  Suite suite;
  const auto noting_errors = [&](const auto& step) {
    try {
      step();
    } catch (const Error& error) {
      suite.errors.emplace_back(error.what());
    } catch (const fs::filesystem_error& error) {
      suite.errors.push_back(fmt::format("{}: {}", error.path1().string(), error.code().message()));
    }
  };
  std::set<Path> seen;
  for (const Path& path : paths) {
    noting_errors([&] {
      for (const Path& file : files_under(path)) {
        noting_errors([&] {
          if (seen.insert(fs::weakly_canonical(file)).second) read_file(file, suite);
        });
      }
    });
  }
  merge_namesakes(suite);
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
