#pragma once

#include <optional>
#include <string>
#include <vector>

#include "optest/backend/session.h"
#include "optest/problem/traced_call.h"
#include "report.pb.h"

// Internal: what the process of a model sends. It gets one greeting, and then sends records: each
// a line of JSON with a `kind`.
//
//   begin           the `call` is about to run
//   call            it has run. The bytes of its `inputs`, of its `outputs`, and of the arrays
//                   of its `limits` if it has any, follow the line
//   nothing         it has run, and gave no element
//   repeat          a call of a `signature` that was not chosen
//   not_judged      a call of an `op` that can't be judged, with the `reason`
//   nan, infinity   the first arose in this `call`
//   note            a `text` for the reader
//   end             with an `error`, if the model did not run to its end

namespace optest {

struct RecordedCall {
  pb::ModelCall place;
  int64_t signature = 0;
  std::string device;
  Case test;  // a case of pytorch_operator, with its inputs stored
  // What it returned, and then the arguments that it writes.
  std::vector<std::pair<std::string, Tensor>> outputs;
  std::string changed_input;         // one that it may not write, and did
  std::optional<TracedCall> limits;  // from the user's own reference

  // Absent if it has none of that name.
  Tensor output(const std::string& name) const;
};

pb::ModelCall model_call_from(const Json& heading);

class CallStream {
 public:
  // Takes over the socket.
  explicit CallStream(int socket) : socket_(socket) {}
  CallStream(const CallStream&) = delete;
  CallStream& operator=(const CallStream&) = delete;
  ~CallStream() { close(); }

  void greet(const Json& greeting) const;
  // Nothing once the other side has gone. These throw Interrupted.
  std::optional<Json> next();
  // The rest of a `call` record. Throws Unsupported, with its bytes read, for a type that we lack.
  std::optional<RecordedCall> read_call(const Json& record);
  void close();

 private:
  size_t receive(char* into, size_t most) const;
  bool read_bytes(char* into, size_t count);

  int socket_;
  std::string buffered_;
};

}  // namespace optest
