// Expands our own case files, within limits. case_builder.cc gives the fields their meaning.

#include <functional>
#include <set>

#include "case.pb.h"
#include "optest/suite/case_builder.h"
#include "optest/suite/readers.h"

namespace optest {
namespace {

constexpr double kMaxExpandedBytes = 0x1p32;
// Once a file's cases take this much memory, its total is estimated before any more are made.
constexpr double kSmallBytes = 0x1p25;
constexpr int kMaxMistakes = 10'000;

// The memory that a case takes, roughly. Every combination has its own copy of the values that a
// case spells out.
double bytes_of(const Case& test) {
  size_t bytes = sizeof(Case) + test.name.size() + test.label.size();
  for (const CaseInput& input : test.inputs) {
    bytes += sizeof(input) + (input.pattern ? input.pattern->arguments.size() * sizeof(Number) : 0);
  }
  for (const auto& [name, value] : test.attributes) bytes += name.size() + value.size();
  for (const std::string& tag : test.tags) bytes += sizeof(std::string) + tag.size();
  if (test.expected.tensor.present()) bytes += test.expected.tensor.storage()->size();
  return static_cast<double>(bytes);
}

class Expansion {
 public:
  Expansion(const Path& path, std::string_view text, Suite& suite)
      : path_(path), pieces_(split_blocks(text)), suite_(suite), earlier_(suite.cases.size()) {}

  void run() {
    for_each_block([&](CaseBuilder& builder) { expand(builder); },
                   [&](const Error& error) {
                     count_mistake(error);
                     suite_.errors.emplace_back(error.what());
                   });
  }

 private:
  void for_each_block(const std::function<void(CaseBuilder&)>& visit,
                      const std::function<void(const Error&)>& malformed) const {
    for (const TextPiece& piece : pieces_) {
      pb::CaseFile file;
      Place::Tree tree;
      std::optional<Place> place;
      try {
        place = parse_text(piece, path_.string(), file, tree);
        place->require_known_version(file.format_version());
      } catch (const Error& error) {
        malformed(error);
        continue;
      }
      for (int i = 0; i < file.case__size(); ++i) {
        CaseBuilder builder(file.case_(i), place->child("case", i), path_);
        visit(builder);
      }
    }
  }

  void expand(CaseBuilder& builder) {
    Combinations combinations;
    std::set<std::string> reported;  // one bad value spoils many combinations
    do {
      std::optional<Case> test;
      try {
        test = builder.build(combinations);
      } catch (const Error& error) {
        count_mistake(error);
        if (reported.insert(error.what()).second) suite_.errors.emplace_back(error.what());
      }
      if (combinations.count() > kMaxCases) {
        suite_.errors.push_back(fmt::format("{}:{}: expands to more than the limit of {} cases",
                                            path_.string(), builder.line(), kMaxCases));
        return;
      }
      if (test) add(std::move(*test));
    } while (combinations.advance());
  }

  void add(Case test) {
    const bool was_small = bytes_ <= kSmallBytes;
    bytes_ += bytes_of(test);
    if (was_small && bytes_ > kSmallBytes) size_up();
    require_within_limits(suite_.cases.size() + 1, bytes_);
    suite_.cases.push_back(std::move(test));
  }

  // Takes each block's first combination for all of them, so as to refuse a file before its cases
  // fill the memory.
  void size_up() const {
    size_t cases = earlier_;
    double bytes = 0;
    for_each_block(
        [&](CaseBuilder& builder) {
          Combinations combinations;
          try {
            const double each = bytes_of(builder.build(combinations));
            if (combinations.count() > kMaxCases) return;
            cases += static_cast<size_t>(combinations.count());
            bytes += each * combinations.count();
          } catch (const Error&) {
            return;  // `expand` reports it
          }
          require_within_limits(cases, bytes);
        },
        [](const Error& /*reported by run*/) {});
  }

  void require_within_limits(size_t cases, double bytes) const {
    require_room(path_, cases);
    if (bytes <= kMaxExpandedBytes) return;
    throw Error("{}: its cases would take more than the limit of 4 GiB; keep long data in files",
                path_.string());
  }

  void count_mistake(const Error& error) {
    if (++mistakes_ <= kMaxMistakes) return;
    throw Error("{}: has more than the limit of {} mistakes, such as {}", path_.string(),
                kMaxMistakes, error.what());
  }

  const Path& path_;
  std::vector<TextPiece> pieces_;
  Suite& suite_;
  size_t earlier_;  // cases, from other files
  double bytes_ = 0;
  int mistakes_ = 0;
};

}  // namespace

void read_case_file(const Path& path, std::string_view text, Suite& suite) {
  Expansion(path, text, suite).run();
}

}  // namespace optest
