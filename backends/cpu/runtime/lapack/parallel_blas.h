// BLAS on hlod's threads. Each function cuts a large call into independent ones for OpenBLAS, which
// runs them on one thread. OpenBLAS's own parallel code cannot use the pool: its tasks wait for
// each other, and the pool may give a job fewer threads than tasks.
//
// Matrices are column-major, and the letters are BLAS's. The cuts depend only on the sizes and the
// number of threads, and so do the results' bits.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_LAPACK_PARALLEL_BLAS_H_
#define HLOD_BACKENDS_CPU_RUNTIME_LAPACK_PARALLEL_BLAS_H_

#include <cstdint>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "backends/cpu/runtime/thread_pool.h"

namespace hlod::cpu::lapack {

// While one lives, BLAS calls of this thread use that pool. With none, or with null, they are
// serial.
class ScopedPool {
 public:
  explicit ScopedPool(ThreadPool* pool);
  ScopedPool(const ScopedPool&) = delete;
  ScopedPool& operator=(const ScopedPool&) = delete;
  ~ScopedPool();

 private:
  ThreadPool* outer_;
};

// Calls `body(first, count)` on runs that cover `size`, side by side if that many multiplications
// are worth it. BLAS calls within are serial.
void ShareOut(int size, double multiplications, absl::FunctionRef<void(int first, int count)> body);

template <typename T>
struct Matrix {
  T* At(int row, int column) const { return data + row + int64_t{column} * stride; }
  Matrix From(int row, int column) const { return {At(row, column), stride}; }

  T* data;
  int stride;
};

template <typename T>
struct Blas {
  // c[m, n] = alpha * op(a) * op(b) + beta * c
  static void Gemm(char op_a, char op_b, int m, int n, int k, T alpha, Matrix<T> a, Matrix<T> b,
                   T beta, Matrix<T> c);

  // b[m, n] = alpha * inverse(op(a)) * b, or with `a` on the right
  static void Trsm(char side, char triangle, char op, char diagonal, int m, int n, T alpha,
                   Matrix<T> a, Matrix<T> b);

  // A triangle of c[n, n] -= op(a) * adjoint(op(a))
  static void SubtractGram(char triangle, char op, int n, int k, Matrix<T> a, Matrix<T> c);
};

// What stands in for that function of the library in its own calls, or null.
void* ParallelFormOf(std::string_view name);

}  // namespace hlod::cpu::lapack

#endif  // HLOD_BACKENDS_CPU_RUNTIME_LAPACK_PARALLEL_BLAS_H_
