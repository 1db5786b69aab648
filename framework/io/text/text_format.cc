#include "optest/io/text/text_format.h"

#include <google/protobuf/io/tokenizer.h>

#include <algorithm>

#include "optest/base/quoting.h"
#include "optest/base/text.h"
#include "optest/io/reading.h"
#include "optest/io/text/outline.h"
#include "optest/io/text/tokens.h"

namespace optest {
namespace {

namespace protobuf = google::protobuf;

// The parser's columns count a tab as the way to the next multiple of eight.
size_t offset_of(std::string_view text, int line, int column) {
  size_t offset = 0;
  for (int i = 0; i < line; ++i) offset = std::min(text.find('\n', offset), text.size() - 1) + 1;
  for (int64_t at = 0; at < column && offset < text.size(); ++offset) {
    at += text[offset] == '\t' ? 8 - at % 8 : 1;
  }
  return offset;
}

// The parser does not say which field it was reading; that is the last name before a colon.
std::string last_field(std::string_view before) {
  const size_t colon = before.rfind(':');
  if (colon == std::string_view::npos) return "";
  const std::string_view head = trim(before.substr(0, colon));
  size_t start = head.size();
  while (start > 0 && is_name_character(head[start - 1])) --start;
  return std::string(head.substr(start));
}

// The parser's message, in terms of what people typed or pasted.
std::string reworded(const std::string& message, std::string_view text, size_t offset) {
  if (message.starts_with("Interpreting non ascii")) {
    const std::string_view rest = text.substr(offset);
    if (rest.starts_with("\u00A0")) return "a no-break space stands here; type a plain one";
    size_t length = 1;
    while (length < rest.size() && (rest[length] & 0xC0) == 0x80) ++length;
    return fmt::format("'{}' is not ASCII, so it may only stand in a comment or in plain quotes",
                       rest.substr(0, length));
  }
  if (message.starts_with("Message is too deep")) {
    return fmt::format("nests deeper than the limit of {}", kMaxNesting);
  }
  if (message.starts_with("Expected string")) return message + "; put the value in quotes";
  const std::string_view before = text.substr(0, offset);
  const bool decimal_comma = message.starts_with("Expected identifier") && before.ends_with(',') &&
                             text.substr(offset).find_first_of("0123456789") == 0;
  return decimal_comma ? "a number takes a decimal point, and a list takes brackets" : message;
}

std::string explain(const FirstError& error, const TextPiece& piece, const std::string& file) {
  size_t offset = offset_of(piece.text, error.line, error.column);
  std::string problem;
  const std::vector<std::string> quoted = split(error.message, '"');
  const protobuf::Descriptor* type =
      quoted.size() >= 4 && quoted[2] == "has no field named"
          ? protobuf::DescriptorPool::generated_pool()->FindMessageTypeByName(quoted[1])
          : nullptr;
  if (type != nullptr) {
    std::vector<std::string> known;
    known.reserve(type->field_count());
    for (int i = 0; i < type->field_count(); ++i) known.push_back(type->field(i)->name());
    problem = unknown_name("field", quoted[3], known);
    offset = std::min(offset, piece.text.rfind(quoted[3], offset));
  } else if (error.message.ends_with("got: ") && offset >= piece.text.size()) {
    return fmt::format("{}:{}: a block that starts here or below is never closed", file,
                       piece.first_line);
  } else {
    const std::string field = last_field(piece.text.substr(0, offset));
    problem = (field.empty() ? "" : field + ": ") + reworded(error.message, piece.text, offset);
  }
  const auto line = piece.first_line + std::ranges::count(piece.text.substr(0, offset), '\n');
  return fmt::format("{}:{}: {}", file, line, problem);
}

}  // namespace

const protobuf::FieldDescriptor* find_field_loosely(const protobuf::Descriptor& type,
                                                    std::string_view name) {
  if (const protobuf::FieldDescriptor* exact = type.FindFieldByName(std::string(name))) {
    return exact;
  }
  const std::string wanted = loose_name(name);
  for (int i = 0; i < type.field_count(); ++i) {
    if (loose_name(type.field(i)->name()) == wanted) return type.field(i);
  }
  return nullptr;
}

int Place::line_of(const std::string& field, int index) const {
  const protobuf::FieldDescriptor* descriptor = type_->FindFieldByName(field);
  if (tree_ == nullptr || descriptor == nullptr) return line_;
  int line = tree_->GetLocation(descriptor, descriptor->is_repeated() ? index : -1).line;
  // A list in brackets has one location for all its values, so take the last one that there is.
  for (int low = 0, high = line < 0 && descriptor->is_repeated() ? index : 0; low < high;) {
    const int middle = low + (high - low) / 2;
    const int found = tree_->GetLocation(descriptor, middle).line;
    if (found < 0) {
      high = middle;
    } else {
      line = found;
      low = middle + 1;
    }
  }
  return line < 0 ? line_ : first_line_ + line;
}

Place Place::child(const std::string& field, int index) const {
  const protobuf::FieldDescriptor* descriptor = type_->FindFieldByName(field);
  const Tree* tree = tree_ == nullptr ? nullptr
                                      : tree_->GetTreeForNested(
                                            descriptor, descriptor->is_repeated() ? index : -1);
  return {file_, first_line_, line_of(field, index), tree, descriptor->message_type()};
}

void Place::fail(const std::string& field, int index, std::string_view problem) const {
  throw Error("{}:{}: {}: {}", file_, line_of(field, index), field, problem);
}

void Place::require_known_version(uint32_t version) const {
  at("format_version", 0, [&] { optest::require_known_version(version, kInputFormatVersion); });
}

Place parse_text(const TextPiece& piece, const std::string& file, protobuf::Message& message,
                 Place::Tree& tree, bool allow_unknown_fields) {
  FirstError error;
  protobuf::TextFormat::Parser parser;
  parser.RecordErrorsTo(&error);
  parser.WriteLocationsTo(&tree);
  parser.AllowUnknownField(allow_unknown_fields);
  parser.AllowCaseInsensitiveField(true);
  parser.SetRecursionLimit(kMaxNesting);
  if (!parser.ParseFromString(std::string(piece.text), &message)) {
    throw Error("{}", explain(error, piece, file));
  }
  return {file, piece.first_line, piece.first_line, &tree, message.GetDescriptor()};
}

std::vector<TextPiece> split_blocks(std::string_view text) {
  std::vector<TextPiece> pieces;
  size_t start = 0;
  int first_line = 1;
  const auto cut = [&](size_t end) {
    pieces.push_back({text.substr(start, end - start), first_line});
    first_line += static_cast<int>(std::ranges::count(pieces.back().text, '\n'));
    start = end;
  };
  int64_t depth = 0;
  for (size_t i = 0; i < text.size();) {
    const std::string_view token = first_token(text.substr(i));
    i += token.size();
    if (token == "{" || token == "[") {
      ++depth;
    } else if ((token == "}" || token == "]") && depth > 0) {
      if (--depth > 0) continue;
      if (text.substr(i, 1) == "," || text.substr(i, 1) == ";") ++i;
      cut(i);
    } else if (token == "\n" && text.substr(i).starts_with("case {") &&
               (depth > 0 || !first_real_token(text.substr(start, i - start)).empty())) {
      depth = 0;  // What stands before may lack a bracket, and should not spoil this block.
      cut(i - 1);
    }
  }
  cut(text.size());
  return pieces;
}

std::string read_as_text_format(const Path& path, const protobuf::Descriptor& schema) {
  const std::string text = read_text(path);
  return Outline(path, text).as_text_format(schema);
}

}  // namespace optest
