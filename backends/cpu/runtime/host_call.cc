#include "backends/cpu/runtime/host_call.h"

#include <algorithm>

#include "backends/cpu/runtime/float_mode.h"

namespace hlod::cpu {

absl::StatusOr<HostCall> HostCall::Load(const wire::LibraryCall& call) {
  CallContext context = {.isa = HostIsa()};
  for (int32_t i = 0; i < call.operands_size() + call.results_size(); ++i)
    context.pointers.push_back({i});
  for (const wire::LibraryCall::Alias& alias : call.aliases())
    context.pointers[alias.operand()] = {call.operands_size() + alias.result()};
  HLOD_ASSIGN_OR_RETURN(Step step, Routines().Load(call, context));
  return HostCall(call, std::move(step));
}

absl::Status HostCall::Run(absl::Span<char* const> buffers, const CancelFlag* cancel) const {
  for (const wire::LibraryCall::Alias& alias : call_.aliases()) {
    std::copy_n(buffers[alias.operand()], ShapeOf(call_.operands(alias.operand())).byte_size(),
                buffers[call_.operands_size() + alias.result()]);
  }
  uint64_t draws = 0;
  const ScopedFloatMode mode(ScopedFloatMode::kStandard);
  const ThreadPool::Lease lease(ThreadPool::Shared());
  const Frame frame = {.bases = buffers.data(),
                       .cancel = OrNever(cancel),
                       .draws = &draws,
                       .pool = &ThreadPool::Shared()};
  return frame.RunStraight({&step_.run, 1}, 1);
}

}  // namespace hlod::cpu
