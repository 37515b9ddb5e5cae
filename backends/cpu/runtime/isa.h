#ifndef HLOD_BACKENDS_CPU_RUNTIME_ISA_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ISA_H_

#include <cstdint>
#include <string_view>

#include "absl/status/statusor.h"

namespace hlod::cpu {

// The instruction sets that code is generated for. Each includes those before it.
enum class Isa : uint8_t {
  kBaseline,  // x86-64
  kAvx2,      // x86-64-v3
  kAvx512,    // x86-64-v4
};

// The best that this machine runs.
Isa HostIsa();

// "baseline", "avx2" or "avx512".
std::string_view NameOf(Isa isa);
absl::StatusOr<Isa> IsaNamed(std::string_view name);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ISA_H_
