#ifndef HLOD_COMPILER_PASSES_EXPAND_EXPAND_CUSTOM_CALLS_H_
#define HLOD_COMPILER_PASSES_EXPAND_EXPAND_CUSTOM_CALLS_H_

#include <cstdint>

#include "absl/status/statusor.h"
#include "compiler/hlo/module.h"
#include "compiler/rewrite/builder.h"

namespace hlod {

// Rewrites the custom calls that hlod knows in terms of common operations, and returns
// INVALID_ARGUMENT for one with the wrong shapes. Those of linear algebra are XLA's:
//
//   Qr: a[..., m, n] -> (R and the reflectors [..., m, n], taus[..., min(m, n)])
//   ProductOfElementaryHouseholderReflectors: a[..., m, n], taus[..., k] -> Q[..., m, n]
//   Eigh: a[..., n, n] -> (vectors[..., n, n], values[..., n]), with the backend_config
//       "LOWER,SORT,MAX_SWEEPS,TOLERANCE". It always goes on to the precision of the type.
//
// AllocateBuffer gives zeros. JAX's cpu_lgamma_ffi and cpu_digamma_ffi become formulas, except for
// f64.
//
// hlod.callback calls the client. It becomes an outfeed of its backend_config, as an s64[], and the
// arrays among its operands, and then an infeed of the arrays in its shape, if there are any.
//
// Any other call is a library routine's, and gets its arrays in the layouts that it asks for.
absl::StatusOr<bool> ExpandCustomCalls(Module& module);

// Its rules, for calls that it has checked and whose matrices have elements.
namespace matrix {

struct EighOptions {
  bool lower = true;
  bool sorts = true;
  int32_t max_sweeps = 0;
};

Instruction* ExpandQr(const Instruction& call, Module& module, Builder& builder);
Instruction* ExpandHouseholderProduct(const Instruction& call, Module& module, Builder& builder);
Instruction* ExpandEigh(const Instruction& call, const EighOptions& options, Module& module,
                        Builder& builder);

}  // namespace matrix
}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_EXPAND_EXPAND_CUSTOM_CALLS_H_
