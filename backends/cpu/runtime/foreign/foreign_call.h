// Calls of users' own native functions, through XLA's foreign function interface.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_FOREIGN_FOREIGN_CALL_H_
#define HLOD_BACKENDS_CPU_RUNTIME_FOREIGN_FOREIGN_CALL_H_

#include <array>
#include <string_view>

#include "backends/cpu/runtime/foreign/abi.h"
#include "backends/cpu/runtime/routines/table.h"

namespace hlod::cpu {

using ForeignHandlers = std::array<ffi::Handler, ffi::kStageCount>;

// Says where this process has the function with a name. It is set once, before any program loads. A
// daemon never sets it, and so refuses every program with such a call.
void SetForeignResolver(absl::StatusOr<ForeignHandlers> (*resolve)(std::string_view name));

LoadedStep LoadForeignCall(const wire::LibraryCall& call, const CallContext& context);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_FOREIGN_FOREIGN_CALL_H_
