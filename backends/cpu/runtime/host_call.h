#ifndef HLOD_BACKENDS_CPU_RUNTIME_HOST_CALL_H_
#define HLOD_BACKENDS_CPU_RUNTIME_HOST_CALL_H_

#include <utility>

#include "backends/cpu/runtime/routines/table.h"

namespace hlod::cpu {

// A custom call's routine, for a target that has none of its own and brings the arrays to the host.
class HostCall {
 public:
  // Requires that Routines().CheckCustomCall passed.
  static absl::StatusOr<HostCall> Load(const wire::LibraryCall& call);

  const char* kind() const { return step_.kind; }

  // Takes a buffer for each operand and then each result, no two of which overlap.
  absl::Status Run(absl::Span<char* const> buffers, const CancelFlag* cancel) const;

 private:
  HostCall(wire::LibraryCall call, Step step) : call_(std::move(call)), step_(std::move(step)) {}

  wire::LibraryCall call_;
  Step step_;
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_HOST_CALL_H_
