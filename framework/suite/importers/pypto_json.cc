// Reads the JSON form of a PyPTO table, by turning each entry of `test_cases` back into a row.

#include <map>
#include <nlohmann/json.hpp>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/io/text/text_format.h"
#include "optest/io/text/tokens.h"
#include "optest/suite/importers/pypto_row.h"
#include "optest/suite/readers.h"

namespace optest {
namespace {

using Json = nlohmann::json;

// As a table spells the value. An object has no such form, and its columns are given beside it.
std::string cell_text(const Json& value, int depth = 0) {
  if (depth > kMaxNesting) throw Error("has lists nested more than {} deep", kMaxNesting);
  if (value.is_string()) return value.get<std::string>();
  if (value.is_null() || value.is_object()) return "";
  if (!value.is_array()) return value.dump();
  std::vector<std::string> entries;
  for (const Json& entry : value) entries.push_back(cell_text(entry, depth + 1));
  return "[" + join(entries, ", ") + "]";
}

std::string range_text(const Json& range) {
  if (!range.is_object()) return cell_text(range);
  return fmt::format("[{}, {}]", cell_text(range.at("min")), cell_text(range.at("max")));
}

PyptoCells row_of(const Json& entry) {
  if (!entry.is_object()) throw Error("is no object");
  std::vector<std::string> columns;
  std::vector<std::string> cells;
  const auto add = [&](const std::string& column, std::string cell) {
    columns.push_back(loose_name(column));
    cells.push_back(std::move(cell));
  };
  for (const auto& [key, value] : entry.items()) {
    if (key != "params") add(key, cell_text(value));
  }
  if (entry.contains("params")) {
    for (const auto& [key, value] : entry["params"].items()) add(key, cell_text(value));
  }
  for (const std::string side : {"input", "output"}) {
    std::map<std::string, std::vector<std::string>> lists;
    for (const Json& tensor : entry.at(side + "_tensors")) {
      for (const auto& [key, value] : tensor.items()) {
        const std::string column =
            key == "need_trans" ? "trans" : (key == "tensor_format" ? "format" : key);
        lists[column].push_back(key == "data_range" ? range_text(value) : cell_text(value));
      }
    }
    for (const auto& [column, list] : lists) add(side + column, join(list, ", "));
  }
  return {columns, cells, ','};
}

std::string label_of(const Json& entry, size_t index) {
  const bool named = entry.is_object() && entry.contains("case_name");
  return named && entry["case_name"].is_string() ? entry["case_name"].get<std::string>()
                                                 : fmt::format("entry {}", index);
}

}  // namespace

void read_pypto_json(const Path& path, std::string_view text, Suite& suite) {
  Json entries;
  try {
    entries =
        std::move(Json::parse(text, nullptr, true, /*ignore_comments=*/true).at("test_cases"));
  } catch (const Json::exception& error) {
    throw Error("{}: is no list of PyPTO cases: {}", path.string(), shortened(error.what(), 400));
  }
  if (!entries.is_array()) throw Error("{}: test_cases: is no list", path.string());
  require_room(path, suite.cases.size() + entries.size());
  PyptoNames names;
  for (size_t i = 0; i < entries.size(); ++i) {
    const auto note = [&](const std::exception& error) {
      suite.errors.push_back(
          fmt::format("{}: {}: {}", path.string(), label_of(entries[i], i), error.what()));
    };
    try {
      suite.cases.push_back(read_pypto_case(row_of(entries[i]), path, 0, names));
    } catch (const Error& error) {
      note(error);
    } catch (const Json::exception& error) {
      note(error);
    }
  }
}

}  // namespace optest
