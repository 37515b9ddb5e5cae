#ifndef HLOD_BACKENDS_CPU_RUNTIME_LAPACK_LANE_SOLVER_H_
#define HLOD_BACKENDS_CPU_RUNTIME_LAPACK_LANE_SOLVER_H_

#include "backends/cpu/runtime/isa.h"
#include "backends/cpu/runtime/lapack/parallel_blas.h"

namespace hlod::cpu::lapack {

inline constexpr int kMaxLaneSolverSize = 48;

// op(a) x = alpha b, or x op(a) = alpha b, where a is a triangle of `size` and b has that many
// `vectors`: its columns or its rows.
struct TriangularSystem {
  bool is_left;
  bool is_lower;
  bool is_transposed;
  bool has_unit_diagonal;
  int size;
  int vectors;
};

// trsm for a small real triangle and many vectors, with one in each lane. OpenBLAS takes them a few
// at a time. It needs AVX2.
template <typename T>
void SolveAcrossLanes(const TriangularSystem& system, T alpha, Matrix<T> a, Matrix<T> b, Isa isa);

}  // namespace hlod::cpu::lapack

#endif  // HLOD_BACKENDS_CPU_RUNTIME_LAPACK_LANE_SOLVER_H_
