#include <set>

#include "case.pb.h"
#include "optest/suite/case_builder.h"
#include "optest/suite/readers.h"

namespace optest {
namespace {

void expand(const pb::Case& message, const Place& place, const Path& path, Suite& suite) {
  CaseBuilder builder(message, place, path);
  Chooser chooser;
  std::set<std::string> reported;  // one bad value spoils many combinations
  do {
    try {
      suite.cases.push_back(builder.build(chooser));
    } catch (const Error& error) {
      if (reported.insert(error.what()).second) suite.errors.emplace_back(error.what());
    }
    if (chooser.combinations() > kMaxCases || suite.cases.size() > kMaxCases) {
      suite.errors.push_back(fmt::format("{}:{}: expands to more than the limit of {} cases",
                                         path.string(), place.line(), kMaxCases));
      return;
    }
  } while (chooser.advance());
}

// Known before anything else is parsed, as a later version may have fields that we lack.
void require_known_version(std::string_view text, const Path& path) {
  if (text.find("format_version") == std::string_view::npos) return;
  for (const TextPiece& piece : split_blocks(text)) {
    pb::CaseFile file;
    Place::Tree tree;
    std::optional<Place> place;
    try {
      place = parse_text(piece, path.string(), file, tree, true);
    } catch (const Error&) {
      continue;  // The strict pass reports it.
    }
    place->require_known_version(file.format_version());
  }
}

}  // namespace

void read_case_file(const Path& path, std::string_view text, Suite& suite) {
  require_known_version(text, path);
  for (const TextPiece& piece : split_blocks(text)) {
    pb::CaseFile file;
    Place::Tree tree;
    try {
      const Place place = parse_text(piece, path.string(), file, tree);
      for (int i = 0; i < file.case__size(); ++i) {
        expand(file.case_(i), place.child("case", i), path, suite);
      }
    } catch (const Error& error) {
      suite.errors.emplace_back(error.what());
    }
  }
}

}  // namespace optest
