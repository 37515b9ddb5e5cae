#include "backends/interpreter/library_call.h"

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "backends/cpu/runtime/host_call.h"
#include "backends/interpreter/feeds.h"
#include "backends/program/codegen/custom_call.h"

namespace hlod::interpreter {

absl::StatusOr<Literal> CallLibrary(const Instruction& call, absl::Span<const Literal> operands,
                                    const CancelFlag* cancel) {
  wire::LibraryCall described;
  DescribeCustomCall(call, described);
  const std::string what = absl::StrCat("the custom call ", described.routine());
  const absl::Status status = cpu::Routines().CheckCustomCall(described);
  if (absl::IsNotFound(status))
    return absl::UnimplementedError("the interpreter does not support " + what);
  if (!status.ok()) return absl::Status(status.code(), absl::StrCat(what, " ", status.message()));
  HLOD_ASSIGN_OR_RETURN(const cpu::HostCall routine, cpu::HostCall::Load(described));

  std::vector<std::string> arrays;
  for (const Literal& operand : operands) {
    for (const Literal& leaf : operand.Leaves()) arrays.emplace_back(leaf.bytes());
  }
  for (const Shape& leaf : call.shape.Leaves()) arrays.emplace_back(leaf.byte_size(), '\0');
  std::vector<char*> buffers;
  buffers.reserve(arrays.size());
  for (std::string& array : arrays) buffers.push_back(array.data());
  HLOD_RETURN_IF_ERROR(routine.Run(buffers, cancel));
  const std::vector<const void*> results(buffers.begin() + described.operands_size(),
                                         buffers.end());
  absl::Span<const void* const> leaves = results;
  return TakeValue(call.shape, leaves);
}

}  // namespace hlod::interpreter
