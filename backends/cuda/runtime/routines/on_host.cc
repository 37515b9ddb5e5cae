#include "backends/cuda/runtime/routines/on_host.h"

#include <string>
#include <utility>
#include <vector>

#include "backends/cpu/runtime/host_call.h"

namespace hlod::cuda {

LoadedStep LoadOnHost(const wire::LibraryCall& call, const CallContext& context) {
  HLOD_ASSIGN_OR_RETURN(cpu::HostCall routine, cpu::HostCall::Load(call));
  const char* kind = routine.kind();
  Dims sizes;
  for (const auto* arrays : {&call.operands(), &call.results()}) {
    for (const wire::Array& array : *arrays) sizes.push_back(ShapeOf(array).byte_size());
  }
  auto run = [routine = std::move(routine), sizes,
              operands = static_cast<size_t>(call.operands_size()),
              at = context.pointers](Frame& frame) -> absl::Status {
    std::vector<std::string> copies(sizes.size());
    std::vector<char*> buffers;
    for (size_t i = 0; i < sizes.size(); ++i) {
      copies[i].resize(sizes[i]);
      buffers.push_back(copies[i].data());
      if (i < operands) HLOD_RETURN_IF_ERROR(frame.Download(at[i], absl::MakeSpan(copies[i])));
    }
    HLOD_RETURN_IF_ERROR(routine.Run(buffers, frame.cancel));
    for (size_t i = operands; i < sizes.size(); ++i)
      HLOD_RETURN_IF_ERROR(frame.Upload(at[i], copies[i]));
    return absl::OkStatus();
  };
  return Step{.run = std::move(run), .kind = kind, .is_straight = false};
}

}  // namespace hlod::cuda
