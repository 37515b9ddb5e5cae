#include "backends/cpu/runtime/routines/count_draws.h"

#include <cstring>

namespace hlod::cpu {

absl::Status CheckCountDraws(const wire::LibraryCall& call) {
  if (call.operands().empty() && call.results_size() == 1 &&
      ShapeOf(call.results(0)) == Shape::Scalar(ElementType::kU64)) {
    return absl::OkStatus();
  }
  return absl::InvalidArgumentError("takes nothing, and gives a u64[]");
}

LoadedStep LoadCountDraws(const wire::LibraryCall& /*call*/, const CallContext& context) {
  return Step{[result = context.pointers[0]](const Frame& frame) {
    std::memcpy(frame.Resolve(result), frame.draws, sizeof(*frame.draws));
    ++*frame.draws;
    return absl::OkStatus();
  }};
}

}  // namespace hlod::cpu
