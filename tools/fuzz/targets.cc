#include "targets.h"

#include <cstring>
#include <stdexcept>

#include "optest/backend/session.h"
#include "optest/base/quoting.h"
#include "optest/io/numpy.h"
#include "optest/io/onnx.h"
#include "optest/io/packed.h"
#include "optest/io/reading.h"
#include "optest/io/safetensors.h"
#include "optest/report/journal.h"
#include "optest/suite/inputs.h"
#include "optest/suite/readers.h"

namespace optest::fuzz {
namespace {

void require(bool property, const char* broken) {
  if (!property) throw std::logic_error(broken);
}

// On the heap and of the exact size, so that the sanitizer sees any read beyond it.
std::shared_ptr<Storage> storage_of(std::string_view bytes) {
  const std::shared_ptr<Storage> storage = Storage::allocate(std::ssize(bytes));
  if (!bytes.empty()) std::memcpy(storage->data(), bytes.data(), bytes.size());
  return storage;
}

void require_round_trip(const Tensor& tensor) {
  const std::string elements = pack(tensor);
  const Tensor again =
      parse_npy(storage_of(npy_header(tensor.spec()) + elements), tensor.dtype()).tensor;
  require(again.spec() == tensor.spec() && pack(again) == elements, "it changed on its way back");
}

void npy(std::string_view bytes) { require_round_trip(parse_npy(storage_of(bytes), {}).tensor); }

void npz(std::string_view bytes) {
  const std::shared_ptr<Storage> storage = storage_of(bytes);
  const TensorSpec spec = npz_spec(storage, "", {});
  require(parse_npz(storage, "", {}).tensor.spec() == spec, "the header and the tensor differ");
}

void safetensors(std::string_view bytes) {
  looks_like_safetensors(bytes);
  require_round_trip(parse_safetensors(storage_of(bytes), ""));
}

void pattern(std::string_view bytes) {
  const Pattern parsed = Pattern::parse(bytes);
  require(Pattern::parse(parsed.text()).kind == parsed.kind, "its own text means something else");
  for (const DType dtype : all_types()) {
    try {
      parsed.check(dtype);
      fill(Tensor::empty(dtype, {3, 5}), parsed, 0, 0);
    } catch (const Error&) {
      continue;  // Few patterns suit every type.
    }
  }
}

// Goes as far as each operator's shape rule, which does arithmetic on what the file says.
void check_cases(const Suite& suite) {
  for (const Case& test : suite.cases) {
    require(!test.name.empty() && test.name.find('\n') == std::string::npos &&
                printable(test.name) == test.name,
            "a case's name is not one printable line");
  }
  if (suite.cases.empty()) throw Error("no case");
  for (const Case& test : suite.cases) {
    if (!test.skip_reason.empty()) continue;
    try {
      checked_signature(test);
    } catch (const Error&) {
      continue;  // A file may well hold an illegal call.
    }
  }
}

void read_as(const char* file_name, std::string_view bytes) {
  Suite suite;
  read_cases(Path("no such folder") / file_name, decode_text(bytes), suite);
  check_cases(suite);
}

void mlu_ops_binary(std::string_view bytes) {
  Suite suite;
  read_binary_mlu_ops_case("no such folder/case.pb", bytes, suite);
  check_cases(suite);
}

void journal(std::string_view bytes) {
  const std::optional<pb::Report> report = parse_journal(bytes);
  if (!report) throw Error("no journal");
  require(!report->complete(), "a journal passes for a whole report");
}

void reply(std::string_view bytes) {
  const std::optional<WorkerReply> answer = parse_reply(bytes);
  if (!answer) throw Error("no reply");
  answer->text();
}

}  // namespace

const std::map<std::string, Target>& targets() {
  static const std::map<std::string, Target> all = {
      {"npy", npy},
      {"npz", npz},
      {"safetensors", safetensors},
      {"onnx_tensor", [](std::string_view bytes) { require_round_trip(parse_onnx_tensor(bytes)); }},
      {"mlu_ops_binary", mlu_ops_binary},
      {"pattern", pattern},
      {"journal", journal},
      {"reply", reply},
      {"table", [](std::string_view bytes) { read_as("Add.csv", bytes); }},
      {"case_text", [](std::string_view bytes) { read_as("cases.textproto", bytes); }},
      {"case_json", [](std::string_view bytes) { read_as("cases.json", bytes); }},
  };
  return all;
}

bool accepts(Target target, std::string_view bytes) {
  try {
    target(bytes);
    return true;
  } catch (const Error&) {
    return false;
  } catch (const Unsupported&) {
    return false;
  }
}

}  // namespace optest::fuzz
