#ifndef HLOD_BACKENDS_CPU_RUNTIME_LAPACK_MEDIUM_LU_H_
#define HLOD_BACKENDS_CPU_RUNTIME_LAPACK_MEDIUM_LU_H_

#include "backends/cpu/runtime/lapack/parallel_blas.h"

namespace hlod::cpu::lapack {

// getrf for a real matrix that fits the L1 cache or nearly, on which OpenBLAS spends most of its
// time packing. Returns `info`. It needs AVX2.
template <typename T>
int MediumLu(int m, int n, Matrix<T> a, int* pivots);

}  // namespace hlod::cpu::lapack

#endif  // HLOD_BACKENDS_CPU_RUNTIME_LAPACK_MEDIUM_LU_H_
