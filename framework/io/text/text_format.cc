#include "optest/io/text/text_format.h"

#include <google/protobuf/wrappers.pb.h>

#include <algorithm>

#include "optest/base/text.h"
#include "optest/io/reading.h"
#include "optest/io/text/parse_errors.h"
#include "optest/io/text/tokens.h"
#include "optest/io/text/top_level_fields.h"

namespace optest {

namespace protobuf = google::protobuf;

namespace {

// Counts from 0, and is negative if the field has no such value. A template, so that it can ask
// for the call that recent releases of Protobuf prefer.
template <class Tree>
int line_in(const Tree& tree, const protobuf::FieldDescriptor* field, int index) {
  if constexpr (requires { tree.GetFieldLocation(field); }) {
    const auto found =
        field->is_repeated() ? tree.GetFieldLocation(field, index) : tree.GetFieldLocation(field);
    return found.ok() ? found->name.start.line : -1;
  } else {
    return tree.GetLocation(field, field->is_repeated() ? index : -1).line;
  }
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
  int line = line_in(*tree_, descriptor, index);
  // A list in brackets has one location for all its values, so take the last one that there is.
  for (int low = 0, high = line < 0 && descriptor->is_repeated() ? index : 0; low < high;) {
    const int middle = low + (high - low) / 2;
    const int found = line_in(*tree_, descriptor, middle);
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
    throw Error("{}", explain_parse_error(error, piece, file, *message.GetDescriptor(),
                                          allow_unknown_fields));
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
  bool piece_has_tokens = false;
  TokenReader tokens(text, Syntax::kTextFormat);
  while (!tokens.peek().empty()) {
    const std::string_view token = tokens.next();
    const size_t offset = tokens.offset_of(token);
    if (piece_has_tokens && text.substr(offset - 1).starts_with("\ncase {")) {
      depth = 0;  // What stands before may lack a bracket, and should not spoil this block.
      cut(offset - 1);
    }
    piece_has_tokens = true;
    if (token == "{" || token == "[") {
      ++depth;
    } else if ((token == "}" || token == "]") && depth > 0) {
      --depth;
      if (depth > 0) continue;
      const std::string_view after = text.substr(offset + 1, 1);
      cut(offset + 1 + (after == "," || after == ";" ? tokens.next().size() : 0));
      piece_has_tokens = false;
    }
  }
  cut(text.size());
  return pieces;
}

std::string text_format_literal(const std::string& bytes) {
  protobuf::StringValue holder;
  holder.set_value(bytes);
  protobuf::TextFormat::Printer printer;
  printer.SetUseUtf8StringEscaping(true);
  std::string literal;
  printer.PrintFieldValueToString(holder, protobuf::StringValue::descriptor()->field(0), -1,
                                  &literal);
  return literal;
}

std::string read_as_text_format(const Path& path, const protobuf::Descriptor& schema) {
  const std::string text = read_text(path);
  return TopLevelFields(path, text).as_text_format(schema);
}

}  // namespace optest
