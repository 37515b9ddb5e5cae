#ifndef HLOD_COMPILER_PASSES_SIMPLIFY_CONTRACT_MULTIPLY_ADDS_H_
#define HLOD_COMPILER_PASSES_SIMPLIFY_CONTRACT_MULTIPLY_ADDS_H_

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/rewrite/builder.h"

namespace hlod {

// Joins an f32 or f64 multiply with the one add or subtract that uses it. This is decided here,
// once, because fusion may compute a value in several kernels, and they must agree to the bit.
// Pinned instructions stay as they are.
absl::StatusOr<bool> ContractMultiplyAdds(Module& module);

// What is known of one operand of a sum.
struct Summand {
  bool is_product = false;
  const Instruction* contractible = nullptr;  // The multiply, if nothing sees it rounded.
};

// The multiply-add that takes the place of `sum`, or null. `summand` describes its operand 0 or 1.
Instruction* Contract(const Instruction& sum, absl::FunctionRef<Summand(int64_t)> summand,
                      Builder& b);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_SIMPLIFY_CONTRACT_MULTIPLY_ADDS_H_
