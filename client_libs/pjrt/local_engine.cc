// The daemon only compiles. Arrays live in this process, and a run has ended when it returns.

#include <algorithm>
#include <utility>

#include "client_libs/cpp/local_executable.h"
#include "client_libs/pjrt/engine.h"
#include "client_libs/pjrt/hooks.h"
#include "compiler/base/status_macros.h"

namespace hlod::pjrt {
namespace {

using client::HostArray;

struct LocalArray final : Array {
  explicit LocalArray(HostArray array) : array(std::move(array)) {}

  const Shape& shape() const override { return array.shape(); }
  char* address() const override { return array.data(); }
  std::shared_ptr<Event> Ready() override { return nullptr; }

  std::shared_ptr<Event> Download(char* bytes) override {
    std::ranges::copy(array.bytes(), bytes);
    return nullptr;
  }

  HostArray array;
};

class Callbacks final : public HostFeeds {
 public:
  absl::Status Outfeed(absl::Span<const Shape> shapes,
                       absl::Span<const void* const> buffers) override {
    std::vector<Literal> request;
    for (size_t i = 0; i < shapes.size(); ++i) {
      request.emplace_back(
          shapes[i], std::string(static_cast<const char*>(buffers[i]), shapes[i].byte_size()));
    }
    HLOD_ASSIGN_OR_RETURN(answer_, CallBack(request));
    return absl::OkStatus();
  }

  absl::Status Infeed(absl::Span<const Shape> shapes, absl::Span<void* const> buffers) override {
    if (!std::ranges::equal(shapes, answer_, {}, {}, &Literal::shape)) {
      return absl::InvalidArgumentError("a callback's results are not what the program takes");
    }
    for (size_t i = 0; i < shapes.size(); ++i) {
      std::ranges::copy(answer_[i].bytes(), static_cast<char*>(buffers[i]));
    }
    return absl::OkStatus();
  }

 private:
  std::vector<Literal> answer_;
};

class LocalProgram final : public Program {
 public:
  LocalProgram(client::LocalExecutable executable, v1::CompileResponse info)
      : executable_(std::move(executable)), info_(std::move(info)) {}

  const v1::CompileResponse& info() const override { return info_; }

  absl::StatusOr<Arrays> Run(Arrays arguments) override {
    std::vector<HostArray> inputs;
    inputs.reserve(arguments.size());
    for (const auto& each : arguments) inputs.push_back(static_cast<LocalArray&>(*each).array);
    arguments.clear();  // What nothing else holds can now be donated.
    Callbacks callbacks;
    HLOD_ASSIGN_OR_RETURN(std::vector<HostArray> outputs,
                          executable_.Execute(std::move(inputs), {.feeds = &callbacks}));
    Arrays results = std::move(arguments);
    for (HostArray& each : outputs)
      results.push_back(std::make_shared<LocalArray>(std::move(each)));
    return results;
  }

 private:
  client::LocalExecutable executable_;
  v1::CompileResponse info_;
};

class LocalEngine final : public Engine {
 public:
  explicit LocalEngine(const Daemon& daemon) : daemon_(daemon) {}

  absl::StatusOr<std::shared_ptr<Array>> Put(const Shape& shape, const char* elements) override {
    HLOD_ASSIGN_OR_RETURN(HostArray array, HostArray::CopyOf(shape, elements));
    return std::make_shared<LocalArray>(std::move(array));
  }

  absl::StatusOr<std::unique_ptr<Program>> Compile(std::string module) override {
    HLOD_ASSIGN_OR_RETURN(client::Client* const daemon, daemon_.client());
    v1::CompileRequest request;
    request.set_hlo_proto(std::move(module));
    HLOD_RETURN_IF_ERROR(client::AskForLocalArtifact(request));
    HLOD_ASSIGN_OR_RETURN(v1::CompileResponse info,
                          daemon->Compile(request, CompileOptionsFor(request)));
    const std::string artifact = std::move(*info.mutable_artifact());
    HLOD_ASSIGN_OR_RETURN(auto executable, client::LocalExecutable::Load(artifact));
    *info.mutable_statistics() = executable.info().statistics();
    return std::make_unique<LocalProgram>(std::move(executable), std::move(info));
  }

 private:
  const Daemon& daemon_;
};

}  // namespace

std::unique_ptr<Engine> NewLocalEngine(const Daemon& daemon) {
  return std::make_unique<LocalEngine>(daemon);
}

}  // namespace hlod::pjrt
