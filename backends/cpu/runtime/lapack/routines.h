// The custom calls lapack_*_ffi, in the forms that JAX emits for a CPU.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_LAPACK_ROUTINES_H_
#define HLOD_BACKENDS_CPU_RUNTIME_LAPACK_ROUTINES_H_

#include "backends/cpu/runtime/routines/table.h"

namespace hlod::cpu::lapack {

void AddSolvers(CpuRoutines& table);         // LU, Cholesky, triangular and tridiagonal systems.
void AddReflections(CpuRoutines& table);     // QR, and the Hessenberg and tridiagonal forms.
void AddDecompositions(CpuRoutines& table);  // Eigenvalues, Schur's form and singular values.

}  // namespace hlod::cpu::lapack

#endif  // HLOD_BACKENDS_CPU_RUNTIME_LAPACK_ROUTINES_H_
