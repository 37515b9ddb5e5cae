#ifndef HLOD_BACKENDS_CPU_RUNTIME_CPU_EXECUTABLE_H_
#define HLOD_BACKENDS_CPU_RUNTIME_CPU_EXECUTABLE_H_

#include <memory>
#include <string_view>

#include "absl/status/statusor.h"
#include "backends/executable.h"

namespace hlod::cpu {

// Loads what cpu::Compile returned. The program holds native code, so it must come from a trusted
// compiler. Returns FAILED_PRECONDITION if it needs instructions that this machine lacks.
// `use_cache` lets it share library primitives with other executables.
absl::StatusOr<std::unique_ptr<Executable>> Load(std::string_view program, bool use_cache = true);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_CPU_EXECUTABLE_H_
