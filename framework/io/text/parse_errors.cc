#include "optest/io/text/parse_errors.h"

#include <algorithm>
#include <cctype>
#include <vector>

#include "optest/base/text.h"
#include "optest/io/text/tokens.h"

namespace optest {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

bool is_string(std::string_view token) { return token.find_first_of("\"'") == 0; }

bool starts_beyond_ascii(std::string_view text) {
  return !text.empty() && static_cast<unsigned char>(text[0]) >= 0x80;
}

// Follows the tokens that the parser accepted, to know what it was reading when it stopped.
struct ParserState {
  struct Block {
    const Descriptor* type = nullptr;        // null inside a field that the schema lacks
    const FieldDescriptor* field = nullptr;  // the last one named in it
    bool in_list = false;
  };

  // False for the name of a field that the block's type lacks.
  bool take(std::string_view token) {
    Block& block = open.back();
    const bool word = std::isalpha(static_cast<unsigned char>(token[0])) != 0 || token[0] == '_';
    const bool names_field = word && !block.in_list && previous != ":" && previous != "-";
    if (token == ":") last_name = previous;
    previous = token;
    if (names_field && block.type != nullptr) {
      block.field = block.type->FindFieldByLowercaseName(lowercase(token));
      return block.field != nullptr;
    }
    if (token == "[" || token == "]") block.in_list = token == "[";
    if (token == "{" || token == "<") {
      open.push_back({block.field != nullptr ? block.field->message_type() : nullptr});
    } else if ((token == "}" || token == ">") && open.size() > 1) {
      open.pop_back();
    }
    return true;
  }

  bool expects_string() const {
    const Block& block = open.back();
    return block.field != nullptr && block.field->cpp_type() == FieldDescriptor::CPPTYPE_STRING &&
           (previous == ":" || (block.in_list && (previous == "[" || previous == ",")));
  }

  bool is_inside_brackets() const {
    const bool in_string =
        is_string(previous) && (previous.size() == 1 || previous.back() != previous.front());
    return (open.size() > 1 || open.back().in_list) && !in_string;
  }

  std::vector<Block> open;
  std::string_view previous;
  std::string_view last_name;  // that stood before a colon
};

std::string unknown_field(std::string_view name, const Descriptor& type) {
  std::vector<std::string> known;
  known.reserve(type.field_count());
  for (int i = 0; i < type.field_count(); ++i) known.emplace_back(type.field(i)->name());
  return unknown_name("field", name, known);
}

// `rest` is the text from the token at which the parser stopped.
std::string reworded(const std::string& message, const ParserState& state, std::string_view rest) {
  if (rest.starts_with("\u00A0")) return "a no-break space stands here; type a plain one";
  if (starts_beyond_ascii(rest)) {
    size_t length = 1;
    while (length < rest.size() && (rest[length] & 0xC0) == 0x80) ++length;
    return fmt::format("'{}' is not ASCII, so it may only stand in a comment or in plain quotes",
                       rest.substr(0, length));
  }
  if (std::ssize(state.open) > kMaxNesting) {
    return fmt::format("nests deeper than the limit of {}", kMaxNesting);
  }
  if (state.expects_string() && !is_string(rest)) return message + "; put the value in quotes";
  const bool decimal_comma = state.previous == "," && state.previous.end() == rest.begin() &&
                             !state.open.back().in_list && rest.find_first_of("0123456789") == 0;
  return decimal_comma ? "a number takes a decimal point, and a list takes brackets" : message;
}

}  // namespace

std::string explain_parse_error(const FirstError& error, const TextPiece& piece,
                                const std::string& file, const Descriptor& schema,
                                bool allow_unknown_fields) {
  const auto at = [&](size_t offset, const std::string& problem) {
    const auto line = piece.first_line + std::ranges::count(piece.text.substr(0, offset), '\n');
    return fmt::format("{}:{}: {}", file, line, problem);
  };
  const size_t stop = OffsetFinder(piece.text).find(error.line, error.column);
  TokenReader tokens(piece.text, Syntax::kTextFormat);
  ParserState state{{{&schema}}};
  while (tokens.offset_of(tokens.peek()) < stop) {
    const std::string_view token = tokens.next();
    const bool known = state.take(token) || allow_unknown_fields;
    // The parser stops at the token after an unknown name, unless a stray character cut it short.
    if (!known && tokens.offset_of(tokens.peek()) == stop && !starts_beyond_ascii(tokens.peek())) {
      return at(tokens.offset_of(token), unknown_field(token, *state.open.back().type));
    }
  }
  if (stop == piece.text.size() && state.is_inside_brackets()) {
    return at(0, "a block that starts here or below is never closed");
  }
  // Otherwise the fault is inside a token, such as a bad escape in a string.
  const bool at_token = !tokens.peek().empty() && tokens.offset_of(tokens.peek()) == stop;
  const std::string problem =
      at_token ? reworded(error.message, state, piece.text.substr(stop)) : error.message;
  return at(stop,
            state.last_name.empty() ? problem : fmt::format("{}: {}", state.last_name, problem));
}

}  // namespace optest
