#include "optest/backend/pt_files.h"

#include "optest/backend/python.h"
#include "optest/io/reading.h"

namespace optest {
namespace {

Tensor load(Session& session, const Path& path, const std::string& name) {
  const auto ask = [&](Json message) {
    const WorkerReply reply = session.ask(std::move(message));
    if (reply.status != "ok") throw Error("{}", reply.text());
    return reply.body;
  };
  const Json held = ask({{"file", path.string()}, {"name", name}});
  const DType dtype = parse_dtype(held.at("dtype").get<std::string>());
  const Tensor shared = session.allocate({dtype, held.at("shape")});
  session.tensors().clear();
  ask({{"into", session.share(shared)}});
  session.tensors().fetch(*shared.storage());
  session.tensors().clear();
  return shared.clone();
}

}  // namespace

void read_pt_files_with_python(const BackendOptions& options) {
  pt_file_reader() = [options, session = std::shared_ptr<Session>()](
                         const Path& path, const std::string& name) mutable {
    if (!session) session = start_python("pt_files", "", options);
    return load(*session, path, name);
  };
}

}  // namespace optest
