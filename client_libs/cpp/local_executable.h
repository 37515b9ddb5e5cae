// Runs what a daemon compiled in this process. It needs neither gRPC nor LLVM.

#ifndef HLOD_CLIENT_LIBS_CPP_LOCAL_EXECUTABLE_H_
#define HLOD_CLIENT_LIBS_CPP_LOCAL_EXECUTABLE_H_

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "backends/executable.h"
#include "client_libs/cpp/host_array.h"
#include "compiler/hlo/literal.h"
#include "compiler/hlo/shape.h"
#include "protos/service.pb.h"

namespace hlod::client {

// The best instruction set that this machine runs, or $HLOD_CPU_ISA if that is less.
absl::StatusOr<std::string> LocalArchitecture();

// Makes a request ask for an artifact that this machine can run.
absl::Status AskForLocalArtifact(v1::CompileRequest& request);

// Thread-safe. Copies share the code.
class LocalExecutable {
 public:
  // Takes CompileResponse.artifact, or the bytes of a saved one. An artifact is native code: load
  // only what you would run as a program. Returns DATA_LOSS if it is damaged, and
  // FAILED_PRECONDITION if it is of another version or for other hardware.
  static absl::StatusOr<LocalExecutable> Load(std::string_view artifact);

  const v1::Artifact& info() const;  // Without the program.
  absl::Span<const Shape> argument_shapes() const;
  absl::Span<const Shape> result_shapes() const;

  // Takes and returns the leaves of tuples, and runs on the calling thread and a shared pool. An
  // argument that the signature aliases to a result is donated if no copy of it is left elsewhere.
  absl::StatusOr<std::vector<HostArray>> Execute(std::vector<HostArray> arguments,
                                                 const RunOptions& options = {}) const;

  // Likewise, with a copy of each argument and result.
  absl::StatusOr<std::vector<Literal>> Execute(absl::Span<const Literal> arguments,
                                               const RunOptions& options = {}) const;

  // A run that may not have ended. The results have their shapes at once, and their elements once
  // `done` is set without an error.
  struct Started {
    std::vector<HostArray> results;
    std::shared_ptr<Event> done;
  };

  // Like Execute, but adds the run to `queue` and returns. The results may at once be the arguments
  // of a run that lists `done` in `after`. What `options` points to must outlive the run. A program
  // with dynamic dimensions ends before this returns, since only then are its sizes known.
  absl::StatusOr<Started> Start(std::vector<HostArray> arguments, RunQueue& queue,
                                RunQueue::Events after = {}, const RunOptions& options = {}) const;

 private:
  struct State;

  // Checks the arguments, and pads them. Returns the arrays that the code is to write.
  absl::StatusOr<std::vector<HostArray>> Prepare(std::vector<HostArray>& arguments) const;

  explicit LocalExecutable(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace hlod::client

#endif  // HLOD_CLIENT_LIBS_CPP_LOCAL_EXECUTABLE_H_
