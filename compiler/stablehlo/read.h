#ifndef HLOD_COMPILER_STABLEHLO_READ_H_
#define HLOD_COMPILER_STABLEHLO_READ_H_

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "compiler/base/cancellation.h"
#include "compiler/hlo/module.h"
#include "compiler/hlo/module_limits.h"

namespace hlod {

// Converts StableHLO, and verifies the result. It may be a portable artifact, plain MLIR bytecode,
// or text in the usual or the generic form.
absl::StatusOr<Module> ReadStablehlo(std::string_view bytes, const ModuleLimits& limits = {},
                                     const CancelFlag* cancel = nullptr);

// What a client may want to know of a module without compiling it. Empty if the module is faulty.
struct StablehloOutline {
  std::string name;
  std::vector<std::string> result_memory_kinds;  // Of `main`. One that it leaves open is empty.
  size_t constant_bound = SIZE_MAX;              // No constant takes more bytes of the source.
};
StablehloOutline OutlineOfStablehlo(std::string_view bytes);

// The newest version of StableHLO that hlod reads, and the oldest.
inline constexpr std::array<int64_t, 3> kNewestStablehlo = {1, 27, 4};
inline constexpr std::array<int64_t, 3> kOldestStablehlo = {0, 9, 0};

// Whether it starts as MLIR does, and not as a form of HLO.
bool IsMlirBytecode(std::string_view bytes);
bool IsMlirText(std::string_view text);

}  // namespace hlod

#endif  // HLOD_COMPILER_STABLEHLO_READ_H_
