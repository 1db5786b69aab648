#include "optest/backend/session.h"

#include <gtest/gtest.h>

namespace optest {
namespace {

TEST(WorkerReply, NeedsAnObjectWithAStatus) {
  const WorkerReply answer = parse_reply(R"({"status": "ok", "message": 3, "wrote_output": true})")
                                 .value_or(WorkerReply{});
  EXPECT_EQ(answer.status, "ok");
  EXPECT_EQ(answer.message, "");
  EXPECT_TRUE(answer.says("wrote_output"));
  for (const char* bytes : {"", "ok", "[]", "{}", R"({"status": 1})", R"({"status": "ok")",
                            "{\"status\": \"\xFF\"}", R"({"status": "ok", "seconds": 1e999})"}) {
    EXPECT_FALSE(parse_reply(bytes)) << bytes;
  }
}

TEST(WorkerReply, AnyDepthIsRefusedWithoutRecursion) {
  constexpr size_t kDepth = 100'000;
  EXPECT_FALSE(parse_reply(R"({"status": "ok", "x": )" + std::string(kDepth, '[') +
                           std::string(kDepth, ']') + "}"));
}

}  // namespace
}  // namespace optest
