#include "backends/cpu/runtime/lapack/lane_solver.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/runtime/routines/squares.h"
#include "backends/cpu/runtime/routines/vectors.h"

namespace hlod::cpu::lapack {
namespace {

// x[i] holds unknown i of a block of the vectors, in enough registers to hide the latency.
template <typename T, int kBytes>
HLOD_INLINE void Solve(const TriangularSystem& system, T alpha, Matrix<T> a, Matrix<T> b) {
  constexpr int kRegisters = 4;
  constexpr int kBlock = kRegisters * kBytes / sizeof(T);
  const int size = system.size;
  // x op(a) = b is transpose(op(a)) x = b on each row.
  const bool is_flipped = system.is_transposed == system.is_left;
  const bool goes_forwards = system.is_lower != is_flipped;
  const int64_t along_row = is_flipped ? 1 : a.stride;
  const int64_t along_column = is_flipped ? a.stride : 1;

  Vector<T, kBytes> x[kMaxLaneSolverSize][kRegisters];
  T* block = reinterpret_cast<T*>(x);
  for (int first = 0; first < system.vectors; first += kBlock) {
    const int count = std::min(kBlock, system.vectors - first);
    if (count < kBlock) std::memset(x, 0, size * sizeof(x[0]));
    if (system.is_left) {
      TransposeMatrix(b.At(0, first), b.stride, count, size, block, kBlock);
    } else {
      for (int i = 0; i < size; ++i) std::memcpy(x[i], b.At(first, i), count * sizeof(T));
    }
    for (int step = 0; step < size; ++step) {
      const int i = goes_forwards ? step : size - 1 - step;
      const T* coefficients = a.data + i * along_column;
      Vector<T, kBytes> rest[kRegisters];
      for (int r = 0; r < kRegisters; ++r) rest[r] = alpha * x[i][r];
#pragma nounroll
      for (int known = 0; known < step; ++known) {
        const int j = goes_forwards ? known : size - 1 - known;
        for (int r = 0; r < kRegisters; ++r) rest[r] -= coefficients[j * along_row] * x[j][r];
      }
      for (int r = 0; r < kRegisters; ++r)
        x[i][r] = system.has_unit_diagonal ? rest[r] : rest[r] / coefficients[i * along_row];
    }
    if (system.is_left) {
      TransposeMatrix(block, kBlock, size, count, b.At(0, first), b.stride);
    } else {
      for (int i = 0; i < size; ++i) std::memcpy(b.At(first, i), x[i], count * sizeof(T));
    }
  }
}

template <typename T>
[[HLOD_AVX2]] void SolveAvx2(const TriangularSystem& system, T alpha, Matrix<T> a, Matrix<T> b) {
  Solve<T, 32>(system, alpha, a, b);
}

template <typename T>
[[HLOD_AVX512]] void SolveAvx512(const TriangularSystem& system, T alpha, Matrix<T> a,
                                 Matrix<T> b) {
  Solve<T, 64>(system, alpha, a, b);
}

}  // namespace

template <typename T>
void SolveAcrossLanes(const TriangularSystem& system, T alpha, Matrix<T> a, Matrix<T> b, Isa isa) {
  (isa.Has(Isa::kAvx512) ? SolveAvx512<T> : SolveAvx2<T>)(system, alpha, a, b);
}

template void SolveAcrossLanes(const TriangularSystem&, float, Matrix<float>, Matrix<float>, Isa);
template void SolveAcrossLanes(const TriangularSystem&, double, Matrix<double>, Matrix<double>,
                               Isa);

}  // namespace hlod::cpu::lapack
