#include "optest/problem/choose_recipes.h"

#include <algorithm>
#include <array>
#include <functional>
#include <set>

#include "optest/base/text.h"
#include "optest/problem/argument_layouts.h"

namespace optest {
namespace {

using Point = NamedTexts;
using Recipe = std::optional<CallRecipe>;

// The budget is spent on one rank after another, and runs out at a random place within one.
enum class Rank : uint8_t { kAlways, kFirst, kSecond, kThird };

// Either side of the usual tiles, past 2^13, and then what real models have.
const Dims kFirstSizes = {1,   2,   3,   7,   17,   33,   48,   64,   65,
                          127, 129, 257, 768, 1025, 1408, 4096, 4099, 8195};
const Dims kSecondSizes = {4,    5,    12,   15,   16,   24,   31,   32,   40,    63,   80,
                           96,   100,  128,  160,  192,  255,  256,  384,  512,   513,  1000,
                           1024, 1536, 2048, 2049, 3072, 5120, 7168, 8192, 11008, 14336};
// Past 2^17, 2^16, 2^15 and so on: the longest that the budget allows is tried.
const Dims kLongSizes = {131075, 65539, 32771, 16387, 4099, 2051, 521};
const Dims kRaggedSizes = {3,  5,  7,  11, 13, 19,  23,  29,  37,  43,
                           53, 67, 71, 83, 97, 131, 149, 197, 263, 293};

// For two draws at once, such as a query and a key whose scores are all far below zero.
constexpr std::array<std::array<const char*, 2>, 8> kPairs = {{{"large", "large"},
                                                               {"above", "below"},
                                                               {"positive", "rising_rows"},
                                                               {"positive", "falling_rows"},
                                                               {"wide", "wide"},
                                                               {"tiny", "tiny"},
                                                               {"zero_rows", "zero_rows"},
                                                               {"positive", "negative"}}};
// The patterns that expose most when one draw has them and the others are as usual.
const std::set<std::string> kTellingAlone = {
    "signed",       "large",    "huge",       "tiny",       "negative", "far_above",
    "far_below",    "zeros",    "zero_rows",  "integers",   "outliers", "row_scales",
    "block_scales", "halves",   "thresholds", "low",        "high",     "ends",
    "some_low",     "low_rows", "low_start",  "high_start", "same",     "edges"};

// Random choices that depend on a text alone, so that adding a case moves no other.
class Dice {
 public:
  explicit Dice(std::string key) : key_(std::move(key)) {}

  uint64_t below(uint64_t count) {
    return (stable_hash(fmt::format("{}/{}/{}", count_++, key_, count)) >> 24) % count;
  }
  bool chance(int percent) { return std::cmp_less(below(100), percent); }
  template <class Items>
  const auto& among(const Items& items) {
    return items[below(items.size())];
  }

 private:
  std::string key_;
  int count_ = 0;
};

class Chooser {
 public:
  Chooser(ReferenceWorker& worker, DType dtype, const Ground& ground, const RecipeChoice& choice)
      : worker_(worker),
        dtype_(dtype),
        search_(ground.search),
        budget_(ground.budget),
        choice_(choice),
        usual_(search_.usual()),
        free_(search_.free_sizes()) {
    for (const SizeSpec& size : worker.sizes(dtype)) {
      if (size.allowed.size() > 1) options_.push_back(size);
    }
  }

  ChosenRecipes run() {
    find_bodies();
    add_plain();
    add_options();
    add_layouts();
    for (const std::string& name : free_) add_sizes(name);
    add_data();
    add_crossed();
    return select();
  }

 private:
  struct Candidate {
    Rank rank;
    // Called only if the budget reaches it, as finding its sizes runs the reference.
    std::function<Recipe(Dice&)> make;
    std::string key;
    bool shares_trace = false;
    Recipe recipe;
  };

  void add(Rank rank, std::string key, std::function<Recipe(Dice&)> make, bool shares = false) {
    if (choice_.deep) key += fmt::format("/{}", choice_.seed);
    candidates_.push_back({rank, std::move(make), std::move(key), shares});
  }
  void add(Rank rank, const CallRecipe& recipe, bool shares = false) {
    add(rank, recipe.text().substr(name_of(dtype_).size()), [=](Dice&) { return recipe; }, shares);
  }

  CallSurvey survey(const Point& point) const { return search_.survey(point, most_work()); }

  Recipe fitted(const Point& point, const std::set<std::string>& keep, double budget) {
    if (const std::optional<Point> found = search_.fit(point, keep, budget)) {
      return CallRecipe{dtype_, *found};
    }
    const bool rejected = search_.survey(point, budget).status == CallSurvey::Status::kRejected;
    ++dropped_[rejected ? "the reference rejects their sizes" : "they are too much work"];
    return std::nullopt;
  }

  // The sizes at which data and layouts are tried: all ragged and unequal, and several tiles long.
  void find_bodies() {
    const auto body = [&](const Point& point, const std::set<std::string>& keep) {
      return search_.fit(point, keep, budget_.typical).value_or(usual_);
    };
    std::set<int64_t> taken;
    ragged_ = usual_;
    Point wide = usual_;
    for (const std::string& name : free_) {
      const int64_t usual = size_at(usual_, name);
      int64_t value = usual == 1 ? 2 : (usual + usual / 8 + 1) | 1;
      while (!taken.insert(search_.snapped(name, value)).second && value < 2 * usual + 16) ++value;
      const Point next = with_size(ragged_, name, search_.snapped(name, value));
      ragged_ = search_.fit(next, {name}, budget_.large).value_or(ragged_);
      const int64_t longer = usual < 8 ? value : std::max(value, 129 + 2 * value);
      wide = with_size(wide, name, search_.snapped(name, longer));
    }
    ragged_ = body(ragged_, {});
    bodies_ = {ragged_, body(wide, {})};
    for (const std::string& name : free_) {
      const int64_t usual = size_at(usual_, name);
      const int64_t value =
          search_.snapped(name, usual < 8 ? 19 : std::max<int64_t>(293, usual + 37));
      const Point point = body(with_size(ragged_, name, value), {name});
      bodies_.insert(bodies_.end(), usual < 8 ? 1 : 2, point);
    }
  }

  Point with_some_options(Point point, Dice& dice, int percent) const {
    for (const SizeSpec& option : options_) {
      if (dice.chance(percent)) point[option.name] = dice.among(option.allowed);
    }
    return point;
  }

  Point some_body(Dice& dice) const {
    const Point& body = dice.among(bodies_);
    return search_.fit(with_some_options(body, dice, 60), {}, 2 * budget_.typical).value_or(body);
  }

  // Gives the pattern to those of the named draws, or of all, that can take it.
  Recipe with_data(Recipe recipe, const std::string& pattern, const std::string& name = "") const {
    if (!recipe) return recipe;
    for (const CallSurvey::Draw& draw : survey(recipe->sizes).draws) {
      if ((name.empty() || name == draw.name) && is_pattern_for(draw.kind, pattern)) {
        recipe->data[draw.name] = pattern;
      }
    }
    return recipe;
  }

  void add_plain() {
    // The same shapes at the same addresses, with other values, show a kernel that caches.
    add(Rank::kAlways, {dtype_, usual_});
    add(Rank::kAlways, {.dtype = dtype_, .sizes = usual_, .salt = 1});
    for (const Point& body : {bodies_[0], bodies_[1]}) {
      add(Rank::kAlways, {.dtype = dtype_, .sizes = body, .dead = true});
    }
    const double most = choice_.deep ? most_work() : budget_.large;
    for (const Point& point : worker_.given(dtype_)) {
      add(Rank::kAlways, CallRecipe{dtype_, point}.text(), [=, this](Dice&) -> Recipe {
        const CallSurvey found = search_.survey(point, most);
        if (found.accepted()) return CallRecipe{dtype_, point};
        const bool rejected = found.status == CallSurvey::Status::kRejected;
        ++dropped_[rejected       ? "the reference rejects these sizes of the problem's own"
                   : choice_.deep ? "these sizes of the problem's own need more memory"
                                  : "these sizes of the problem's own are left to --level full"];
        return std::nullopt;
      });
    }
  }

  void add_options() {
    const auto add_point = [&](Rank rank, const NamedTexts& settings) {
      add(rank, CallRecipe{.sizes = settings}.text(), [=, this](Dice&) {
        Point point = bodies_[1];
        for (const auto& [name, value] : settings) point[name] = value;
        if (!search_.fit(point, {}, budget_.large)) {
          point = settings;
          point.insert(usual_.begin(), usual_.end());
        }
        const bool cheap = search_.fit(point, {}, 2 * budget_.typical).has_value();
        Recipe recipe = fitted(point, {}, cheap ? 2 * budget_.typical : 8 * budget_.large);
        if (recipe) recipe->dead = true;
        return recipe;
      });
    };
    for (size_t i = 0; i < options_.size(); ++i) {
      const SizeSpec& option = options_[i];
      for (const std::string& value : option.allowed) {
        if (value == option.usual) continue;
        add_point(Rank::kAlways, {{option.name, value}});
        // A clamp or a cap matters only for large values.
        add(Rank::kFirst, option.name + value, [=, this](Dice&) {
          Point point = ragged_;
          point[option.name] = value;
          const std::optional<Point> found = search_.fit(point, {}, 2 * budget_.typical);
          return found ? with_data(CallRecipe{dtype_, *found}, "wide") : std::nullopt;
        });
        for (size_t j = 0; j < i; ++j) {
          for (const std::string& other : options_[j].allowed) {
            if (other == options_[j].usual) continue;
            add_point(Rank::kFirst, {{option.name, value}, {options_[j].name, other}});
          }
        }
      }
    }
  }

  static bool takes(const CallSurvey::Argument& argument, ArgumentLayout layout) {
    return !argument.fixed && suits(layout, argument.shape) &&
           (repeated_axes(layout) == 0 || argument.repeatable) &&
           (layout != ArgumentLayout::kScalar || argument.name.starts_with("grad_"));
  }

  // Each argument alone, as a kernel may refuse one's layout and mistake another's; and then all.
  void add_layout(const Point& point, ArgumentLayout layout) {
    constexpr size_t kMostAlone = 8;
    const bool shares = repeated_axes(layout) == 0;
    CallRecipe all{dtype_, point};
    for (const CallSurvey::Argument& argument : survey(point).arguments) {
      if (!takes(argument, layout)) continue;
      const NamedTexts one = {{argument.name, std::string(kArgumentLayoutNames[layout])}};
      all.layouts.insert(*one.begin());
      add(all.layouts.size() > kMostAlone ? Rank::kSecond : Rank::kFirst,
          {.dtype = dtype_, .sizes = point, .layouts = one}, shares);
    }
    if (shares && all.layouts.size() > 1) add(Rank::kFirst, all, true);
  }

  void add_layouts() {
    add(Rank::kAlways, {dtype_, ragged_});
    for (size_t i = 0; i < kArgumentLayoutNames.spellings.size(); ++i) {
      add_layout(ragged_, static_cast<ArgumentLayout>(i));
    }
    for (const std::string& name : free_) {
      if (const auto point = search_.fit(with_size(ragged_, name, 1), {name}, budget_.typical)) {
        add(Rank::kFirst, {dtype_, *point});
        add_layout(*point, ArgumentLayout::kOddUnits);
      }
    }
  }

  // The other sizes shrink first, so that a long size costs no more than it must.
  Recipe at_size(const std::string& name, int64_t value, const Point& others, double most) {
    for (double budget = budget_.typical;; budget = std::min(4 * budget, most)) {
      for (const int64_t tried : {value, search_.snapped(name, value)}) {
        const Point point = with_size(others, name, tried);
        if (tried < value) continue;
        if (const auto found = search_.fit(point, {name}, budget)) {
          return CallRecipe{dtype_, *found};
        }
      }
      if (budget >= most) return fitted(with_size(others, name, value), {name}, most);
    }
  }

  void add_sizes(const std::string& name) {
    const auto add_size = [&](Rank rank, int64_t value, const std::string& pattern) {
      add(rank, fmt::format("{}={}/{}", name, value, pattern), [=, this](Dice& dice) {
        const double most = rank == Rank::kFirst ? budget_.large : budget_.large / 2;
        const Point& others = pattern.empty() ? usual_ : with_some_options(ragged_, dice, 50);
        return with_data(at_size(name, value, others, most), pattern);
      });
    };
    for (const int64_t value : kFirstSizes) add_size(Rank::kFirst, value, "");
    for (const int64_t value : kSecondSizes) add_size(Rank::kSecond, value, "");
    for (const int64_t tile : choice_.tiles) {
      for (const int64_t value : {tile - 1, tile, tile + 1, 2 * tile + 3}) {
        if (value > 0) add_size(Rank::kAlways, value, "");
      }
    }
    // Padding with zeros shows only beside data of one sign, and a lost tail where it matters.
    for (const int64_t value : {1, 7, 129}) add_size(Rank::kFirst, value, "negative");
    add_size(Rank::kFirst, 1025, "last_peak");
    add_size(Rank::kSecond, 33, "positive");
    const auto add_longest = [&](Rank rank, const char* pattern) {
      add(rank, name + "/long/" + pattern, [=, this](Dice&) -> Recipe {
        const Point others = search_.least(usual_, budget_.large);
        for (const int64_t value : kLongSizes) {
          const Point point = with_size(others, name, search_.snapped(name, value));
          if (const auto found = search_.fit(point, {name}, budget_.large / (*pattern ? 3 : 1))) {
            return with_data(CallRecipe{dtype_, *found}, pattern);
          }
        }
        return std::nullopt;
      });
    };
    for (const char* pattern : {"", "positive"}) add_longest(Rank::kFirst, pattern);
    for (const char* pattern : {"last_peak", "last_rows"}) add_longest(Rank::kSecond, pattern);
  }

  // Also those that only an option brings.
  std::vector<CallSurvey::Draw> all_draws() const {
    std::vector<Point> points = {usual_};
    for (const SizeSpec& option : options_) {
      for (const std::string& value : option.allowed) {
        points.emplace_back(usual_)[option.name] = value;
      }
    }
    std::vector<CallSurvey::Draw> draws;
    for (const Point& point : points) {
      for (const CallSurvey::Draw& draw : search_.survey(point, budget_.large).draws) {
        if (std::ranges::count(draws, draw.name, &CallSurvey::Draw::name) == 0) {
          draws.push_back(draw);
        }
      }
    }
    return draws;
  }

  void add_pattern(Rank rank, const NamedTexts& data, int variant = 0) {
    add(rank, CallRecipe{.data = data, .salt = static_cast<uint64_t>(variant)}.text(),
        [=, this](Dice& dice) {
          Recipe recipe;
          // An option may take the draw away.
          for (int trial = 0; trial < 4 && (!recipe || recipe->data.empty()); ++trial) {
            recipe = CallRecipe{dtype_, some_body(dice)};
            for (const auto& [name, pattern] : data) recipe = with_data(recipe, pattern, name);
          }
          return recipe;
        });
  }

  void add_data() {
    const std::vector<CallSurvey::Draw> draws = all_draws();
    std::set<std::string> patterns;
    for (size_t i = 0; i < draws.size(); ++i) {
      for (const std::string& pattern : patterns_for(draws[i].kind)) {
        if (patterns.insert(pattern).second) {
          add_pattern(pattern == "signed" ? Rank::kAlways : Rank::kFirst, {{"", pattern}});
          add_pattern(Rank::kThird, {{"", pattern}}, 1);
        }
        const bool telling = kTellingAlone.contains(pattern);
        const bool early = telling && (i == 0 || draws[i].kind != DrawKind::kNormal);
        add_pattern(early               ? Rank::kFirst
                    : telling || i == 0 ? Rank::kSecond
                                        : Rank::kThird,
                    {{draws[i].name, pattern}}, 2);
      }
      for (size_t j = 0; j < i && i < 6; ++j) {
        for (const auto& [first, second] : kPairs) {
          if (!is_pattern_for(draws[j].kind, first) || !is_pattern_for(draws[i].kind, second)) {
            continue;
          }
          add_pattern(i == 1 ? Rank::kFirst : Rank::kSecond,
                      {{draws[j].name, first}, {draws[i].name, second}});
        }
      }
    }
  }

  Recipe crossed(Dice& dice) {
    Point point = with_some_options(usual_, dice, 80);
    if (!search_.fit(point, {}, 2 * budget_.typical)) point = usual_;
    for (const std::string& name : free_) {
      if (dice.chance(25)) continue;
      const bool is_small = size_at(usual_, name) < 8 && dice.chance(60);
      const int64_t value = is_small ? static_cast<int64_t>(1 + dice.below(6))
                                     : dice.among(dice.chance(50)   ? kRaggedSizes
                                                  : dice.chance(50) ? kFirstSizes
                                                                    : kSecondSizes);
      const Point next = with_size(point, name, search_.snapped(name, value));
      point = search_.fit(next, {name}, 2 * budget_.typical).value_or(point);
    }
    Recipe recipe = fitted(point, {}, 2 * budget_.typical);
    if (!recipe) return recipe;
    const CallSurvey found = survey(recipe->sizes);
    for (const CallSurvey::Draw& draw : found.draws) {
      if (dice.chance(45)) recipe->data[draw.name] = dice.among(patterns_for(draw.kind));
    }
    // Many kernels refuse most layouts, so most crossed cases have none.
    const bool laid_out = dice.chance(30);
    for (const CallSurvey::Argument& argument : found.arguments) {
      const auto layout =
          static_cast<ArgumentLayout>(dice.below(kArgumentLayoutNames.spellings.size()));
      if (laid_out && takes(argument, layout)) {
        recipe->layouts[argument.name] = kArgumentLayoutNames[layout];
      }
    }
    recipe->dead = dice.chance(35);
    recipe->salt = dice.below(4);
    return recipe;
  }

  void add_crossed() {
    for (int i = 0; i < (choice_.deep ? 2000 : 160); ++i) {
      const Rank rank = i < 30 ? Rank::kFirst : i < 90 ? Rank::kSecond : Rank::kThird;
      add(rank, fmt::format("crossed/{}", i), [this](Dice& dice) { return crossed(dice); });
    }
  }

  ChosenRecipes select() {
    // What the rest of the pipeline and the kernel cost, whatever the reference does.
    constexpr double kWorkOfACase = 90e3;
    std::vector<Candidate*> order;
    order.reserve(candidates_.size());
    for (Candidate& candidate : candidates_) order.push_back(&candidate);
    std::ranges::stable_sort(order, {}, [](const Candidate* candidate) {
      const bool always = candidate->rank == Rank::kAlways;
      return std::pair(candidate->rank, always ? 0 : Dice(candidate->key).below(1 << 30));
    });
    std::set<std::string> known;
    double spent = 0;
    for (Candidate* candidate : order) {
      if (spent > budget_.total && candidate->rank != Rank::kAlways) break;
      Dice dice(candidate->key);
      Recipe recipe = candidate->make(dice);
      if (!recipe || !known.insert(recipe->text()).second) continue;
      const double work =
          kWorkOfACase + survey(recipe->sizes).work / (candidate->shares_trace ? 8 : 1);
      // The cases that always run take no more than half from the others.
      spent = candidate->rank == Rank::kAlways ? std::min(spent + work, budget_.total / 2)
                                               : spent + work;
      candidate->recipe = std::move(recipe);
    }
    ChosenRecipes chosen{.dropped = dropped_};
    for (Candidate& candidate : candidates_) {
      if (candidate.recipe) chosen.recipes.push_back(std::move(*candidate.recipe));
    }
    return chosen;
  }

  ReferenceWorker& worker_;
  DType dtype_;
  const SizeSearch& search_;
  WorkBudget budget_;
  const RecipeChoice& choice_;
  Point usual_;
  std::vector<std::string> free_;
  std::vector<SizeSpec> options_;
  Point ragged_;
  std::vector<Point> bodies_;
  std::vector<Candidate> candidates_;
  std::map<std::string, uint32_t> dropped_;
};

}  // namespace

ChosenRecipes choose_recipes(ReferenceWorker& worker, DType dtype, const Ground& ground,
                             const RecipeChoice& choice) {
  return Chooser(worker, dtype, ground, choice).run();
}

}  // namespace optest
