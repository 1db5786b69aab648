#pragma once

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/stubs/common.h>

#include <string>
#include <string_view>

#if GOOGLE_PROTOBUF_VERSION < 4022000
#include <google/protobuf/stubs/logging.h>
#endif

// Internal: one spelling for what Protobuf 22 changed when it moved to Abseil.

namespace optest {

// Is told of each mistake in a text. Lines and columns count from 0.
class ParseErrorSink : public google::protobuf::io::ErrorCollector {
 public:
  virtual void take(int line, int column, std::string_view message) = 0;

#if GOOGLE_PROTOBUF_VERSION >= 4022000
  void RecordError(int line, int column, absl::string_view message) final {
    take(line, column, {message.data(), message.size()});
  }
#else
  void AddError(int line, int column, const std::string& message) final {
    take(line, column, message);
  }
#endif
};

// While one exists, in any thread, Protobuf logs only what is fatal.
#if GOOGLE_PROTOBUF_VERSION >= 4022000
class QuietProtobuf {
 public:
  QuietProtobuf();
  ~QuietProtobuf();
  QuietProtobuf(const QuietProtobuf&) = delete;
  QuietProtobuf& operator=(const QuietProtobuf&) = delete;
};
#else
using QuietProtobuf = google::protobuf::LogSilencer;
#endif

}  // namespace optest
