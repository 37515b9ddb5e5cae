// JAX's cpu_csr_sparse_dense_ffi: values[s], row_starts[m + 1], columns[s] and a dense [k] or [k,
// n] give [m] or [m, n]. An entry whose position is out of range counts as zero.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_SPARSE_PRODUCT_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_SPARSE_PRODUCT_H_

#include "backends/cpu/runtime/routines/table.h"

namespace hlod::cpu {

absl::Status CheckSparseProduct(const wire::LibraryCall& call);
LoadedStep LoadSparseProduct(const wire::LibraryCall& call, const CallContext& context);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_SPARSE_PRODUCT_H_
