#include "optest/suite/call_recipe.h"

#include <fmt/format.h>

#include "optest/base/quoting.h"
#include "optest/base/text.h"

namespace optest {
namespace {

// As in a URL, so that a user's names and values can't be taken for the separators.
std::string escaped(std::string_view word) {
  std::string text;
  for (const char c : word) {
    const bool plain =
        is_name_character(c) || std::string_view(".-+#").find(c) != std::string::npos;
    text += plain ? std::string(1, c) : fmt::format("%{:02X}", static_cast<unsigned char>(c));
  }
  return text;
}

std::string unescaped(std::string_view text) {
  std::string word;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool coded = text[i] == '%';
    word +=
        coded ? static_cast<char>(parse_uint(fmt::format("0x{}", text.substr(i + 1, 2)))) : text[i];
    i += coded ? 2 : 0;
  }
  return word;
}

// "k,q=large,v=zeros"
std::string grouped(const char* prefix, const NamedTexts& texts) {
  std::map<std::string, std::vector<std::string>> names;
  for (const auto& [name, value] : texts) names[value].push_back(escaped(name));
  std::vector<std::string> groups;
  groups.reserve(names.size());
  for (const auto& [value, group] : names) groups.push_back(join(group, ",") + "=" + value);
  return groups.empty() ? "" : prefix + join(groups, ",");
}

NamedTexts ungrouped(std::string_view text) {
  NamedTexts texts;
  std::vector<std::string> waiting;
  for (const std::string& item : split(text, ',')) {
    const size_t sign = item.find('=');
    waiting.push_back(unescaped(item.substr(0, sign)));
    if (sign == std::string::npos) continue;
    for (const std::string& name : waiting) texts[name] = unescaped(item.substr(sign + 1));
    waiting.clear();
  }
  if (!waiting.empty()) throw Error("'{}' has no value", waiting.back());
  return texts;
}

}  // namespace

std::string CallRecipe::text() const {
  std::vector<std::string> settings;
  settings.reserve(sizes.size());
  for (const auto& [name, value] : sizes) settings.push_back(escaped(name) + "=" + escaped(value));
  std::vector<std::string> parts = {
      std::string(name_of(dtype)), join(settings, ","),
      grouped("data:", data),      grouped("layout:", layouts),
      dead ? "dead:nan" : "",      salt == 0 ? "" : fmt::format("salt:{}", salt)};
  std::erase(parts, "");
  return join(parts, "/");
}

CallRecipe CallRecipe::parse(std::string_view text) {
  const std::vector<std::string> parts = split(text, '/');
  CallRecipe recipe{.dtype = parse_dtype(parts.empty() ? "" : parts.front())};
  for (size_t i = 1; i < parts.size(); ++i) {
    const size_t colon = parts[i].find(':');
    const std::string kind = parts[i].substr(0, colon);
    const std::string rest = parts[i].substr(colon + 1);
    if (colon == std::string::npos) {
      recipe.sizes = ungrouped(parts[i]);
    } else if (kind == "data") {
      recipe.data = ungrouped(rest);
    } else if (kind == "layout") {
      recipe.layouts = ungrouped(rest);
    } else if (kind == "salt") {
      recipe.salt = parse_uint(rest);
    } else if (parts[i] == "dead:nan") {
      recipe.dead = true;
    } else {
      throw Error("{}", unknown_name("part", parts[i], {"data:", "layout:", "dead:nan", "salt:"}));
    }
  }
  return recipe;
}

Case case_of(const Operator& op, CallRecipe recipe) {
  Case test{.op = &op, .recipe = std::make_shared<CallRecipe>(std::move(recipe))};
  name_case(test);
  return test;
}

}  // namespace optest
