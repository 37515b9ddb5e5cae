#ifndef HLOD_COMPILER_PASSES_CONTRACT_MULTIPLY_ADDS_H_
#define HLOD_COMPILER_PASSES_CONTRACT_MULTIPLY_ADDS_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Joins an f32 or f64 multiply with the one add or subtract that uses it. This is decided here,
// once, because fusion may compute a value in several kernels, and they must agree to the bit.
absl::StatusOr<bool> ContractMultiplyAdds(Module& module);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_CONTRACT_MULTIPLY_ADDS_H_
