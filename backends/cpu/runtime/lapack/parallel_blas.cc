#include "backends/cpu/runtime/lapack/parallel_blas.h"

#include <algorithm>
#include <cmath>
#include <complex>
#include <utility>

#include "absl/strings/ascii.h"
#include "backends/cpu/runtime/lapack/lane_solver.h"
#include "backends/cpu/runtime/lapack/openblas.h"

namespace hlod::cpu::lapack {
namespace {

constexpr double kMinMultiplicationsOfPiece = 150'000;  // Some microseconds.
constexpr double kMultiplicationsPerLoad = 6;  // A matrix times a vector waits for its loads.
constexpr int kPieceAlignment = 8;
constexpr int kMaxUnhalvedTriangle = kMaxLaneSolverSize;  // It suits OpenBLAS too.
constexpr int kMinVectorsForLanes = 12;

thread_local ThreadPool* current_pool = nullptr;

bool Is(char letter, char upper) { return absl::ascii_toupper(letter) == upper; }

template <typename T>
double Multiplications(int m, int n, int k) {
  return (kIsComplex<T> ? 4.0 : 1.0) * m * n * k;
}

// `reach(share)` is how much of `size` holds that share of the work.
void ShareUnevenly(int size, double multiplications, double (*reach)(double),
                   absl::FunctionRef<void(int, int)> body) {
  ThreadPool* pool = current_pool;
  const int most = pool == nullptr ? 1 : std::min(pool->threads(), size / kPieceAlignment);
  const int pieces =
      static_cast<int>(std::min<double>(most, multiplications / kMinMultiplicationsOfPiece));
  if (pieces <= 1) return body(0, size);
  auto start = [&](int64_t piece) {
    if (piece == pieces) return size;
    const double place = size * reach(static_cast<double>(piece) / pieces);
    return std::min(size, static_cast<int>(std::lround(place / kPieceAlignment)) * kPieceAlignment);
  };
  pool->ParallelFor(pieces, [&](int64_t piece, int /*thread*/) {
    const ScopedPool serial(nullptr);
    if (start(piece + 1) > start(piece)) body(start(piece), start(piece + 1) - start(piece));
  });
}

// Cuts a triangle of n columns into strips of equal area. Each is a small triangle on the diagonal,
// and a rectangle of `rows` from `first_row`:
//
//   x
//   x x
//   + + y       x and y: the small triangles of two strips
//   + + y y     +: the rectangle of the first
void ShareTriangle(char triangle, int n, double multiplications,
                   absl::FunctionRef<void(int first, int count, int first_row, int rows)> body) {
  const bool is_lower = Is(triangle, 'L');
  auto lower = [](double share) { return 1 - std::sqrt(1 - share); };
  auto upper = [](double share) { return std::sqrt(share); };
  ShareUnevenly(n, multiplications, is_lower ? +lower : +upper, [&](int first, int count) {
    body(first, count, is_lower ? first + count : 0, is_lower ? n - first - count : first);
  });
}

// The rows of op(a) from `first` on.
template <typename T>
Matrix<T> RowsFrom(char op, Matrix<T> a, int first) {
  return Is(op, 'N') ? a.From(first, 0) : a.From(0, first);
}

// The part of `c` at (first_row, first) = alpha * rows of op(a) * adjoint(rows of op(b)) + beta * c
template <typename T>
void UpdateRectangle(char op, int first, int count, int first_row, int rows, int k, T alpha,
                     Matrix<T> a, Matrix<T> b, T beta, Matrix<T> c) {
  if (rows == 0) return;
  Blas<T>::Gemm(Is(op, 'N') ? 'N' : 'C', Is(op, 'N') ? 'C' : 'N', rows, count, k, alpha,
                RowsFrom(op, a, first_row), RowsFrom(op, b, first), beta, c.From(first_row, first));
}

// For trsm and trmm. The columns of `b` are independent if the triangle is on the left, and else
// its rows.
template <typename T>
void ShareBesideTriangle(char side, int m, int n, Matrix<T> b,
                         absl::FunctionRef<void(int m, int n, Matrix<T> b)> body) {
  const bool is_left = Is(side, 'L');
  ShareOut(is_left ? n : m, Multiplications<T>(m, n, is_left ? m : n) / 2,
           [&](int first, int count) {
             is_left ? body(m, count, b.From(0, first)) : body(count, n, b.From(first, 0));
           });
}

// OpenBLAS's gemm is twice as fast as its trsm. So this solves for one half of the unknowns, takes
// them out of the other equations with a product, and solves for the other half.
template <typename T>
void SolveByHalves(char side, char triangle, char op, char diagonal, int m, int n, T alpha,
                   Matrix<T> a, Matrix<T> b) {
  static const Fortran<T> kTrsm("trsm");
  const bool is_left = Is(side, 'L');
  const int size = is_left ? m : n;
  const int vectors = is_left ? n : m;
  const bool is_lower = Is(triangle, 'L');
  if constexpr (!kIsComplex<T>) {
    if (size <= kMaxLaneSolverSize && vectors >= kMinVectorsForLanes && HostIsa().Has(Isa::kAvx2)) {
      return SolveAcrossLanes({is_left, is_lower, !Is(op, 'N'), Is(diagonal, 'U'), size, vectors},
                              alpha, a, b, HostIsa());
    }
  }
  if (size <= kMaxUnhalvedTriangle || vectors < kPieceAlignment) {
    kTrsm(side, triangle, op, diagonal, m, n, alpha, a.data, a.stride, b.data, b.stride);
    return;
  }
  struct Half {
    int first;
    int count;
  };
  const int middle = size / 2 / 16 * 16;
  Half early = {0, middle};
  Half late = {middle, size - middle};
  if ((is_lower == Is(op, 'N')) != is_left) std::swap(early, late);
  auto part = [&](Half half) { return is_left ? b.From(half.first, 0) : b.From(0, half.first); };
  auto solve = [&](Half half, T scale) {
    SolveByHalves(side, triangle, op, diagonal, is_left ? half.count : m, is_left ? n : half.count,
                  scale, a.From(half.first, half.first), part(half));
  };
  solve(early, alpha);
  const Matrix<T> corner = is_lower ? a.From(middle, 0) : a.From(0, middle);
  if (is_left) {
    Blas<T>::Gemm(op, 'N', late.count, n, early.count, -1, corner, part(early), alpha, part(late));
  } else {
    Blas<T>::Gemm('N', op, m, late.count, early.count, -1, part(early), corner, alpha, part(late));
  }
  solve(late, 1);
}

// These have the signatures with which LAPACK calls BLAS.
template <typename T>
struct ForLapack {
  using Letter = const char*;
  using Size = const int*;

  static void Gemm(Letter op_a, Letter op_b, Size m, Size n, Size k, const T* alpha, T* a, Size lda,
                   T* b, Size ldb, const T* beta, T* c, Size ldc) {
    Blas<T>::Gemm(*op_a, *op_b, *m, *n, *k, *alpha, {a, *lda}, {b, *ldb}, *beta, {c, *ldc});
  }

  static void Trmm(Letter side, Letter triangle, Letter op, Letter diagonal, Size m, Size n,
                   const T* alpha, T* a, Size lda, T* b, Size ldb) {
    static const Fortran<T> kTrmm("trmm");
    ShareBesideTriangle<T>(*side, *m, *n, {b, *ldb}, [&](int rows, int columns, Matrix<T> part) {
      kTrmm(side, triangle, op, diagonal, rows, columns, alpha, a, lda, part.data, ldb);
    });
  }

  static void Gemv(Letter op, Size m, Size n, const T* alpha, T* a, Size lda, T* x, Size x_step,
                   const T* beta, T* y, Size y_step) {
    static const Fortran<T> kGemv("gemv");
    const bool by_rows = Is(*op, 'N');
    const double work = *y_step > 0 ? Multiplications<T>(*m, *n, 1) * kMultiplicationsPerLoad : 0;
    ShareOut(by_rows ? *m : *n, work, [&](int first, int count) {
      kGemv(op, by_rows ? count : *m, by_rows ? *n : count, alpha,
            RowsFrom<T>(*op, {a, *lda}, first).data, lda, x, x_step, beta,
            y + int64_t{first} * *y_step, y_step);
    });
  }

  // By columns, as the product before it is in a reflection, so each stays in its thread's cache.
  static void Ger(Size m, Size n, const T* alpha, T* x, Size x_step, T* y, Size y_step, T* a,
                  Size lda) {
    static const Fortran<T> kGer("ger", "gerc");
    const double work = *y_step > 0 ? Multiplications<T>(*m, *n, 1) * kMultiplicationsPerLoad : 0;
    ShareOut(*n, work, [&](int first, int count) {
      kGer(m, count, alpha, x, x_step, y + int64_t{first} * *y_step, y_step,
           a + int64_t{first} * *lda, lda);
    });
  }

  static void Syr2k(Letter triangle, Letter op, Size n, Size k, const T* alpha, T* a_data, Size lda,
                    T* b_data, Size ldb, const RealOf<T>* beta, T* c_data, Size ldc) {
    static const Fortran<T> kSyr2k("syr2k", "her2k");
    const Matrix<T> a = {a_data, *lda};
    const Matrix<T> b = {b_data, *ldb};
    const Matrix<T> c = {c_data, *ldc};
    T conjugate = *alpha;
    if constexpr (kIsComplex<T>) conjugate = std::conj(*alpha);
    ShareTriangle(
        *triangle, *n, Multiplications<T>(*n, *n, *k),
        [&](int first, int count, int first_row, int rows) {
          kSyr2k(triangle, op, count, k, alpha, RowsFrom(*op, a, first).data, lda,
                 RowsFrom(*op, b, first).data, ldb, beta, c.At(first, first), ldc);
          UpdateRectangle<T>(*op, first, count, first_row, rows, *k, *alpha, a, b, *beta, c);
          UpdateRectangle<T>(*op, first, count, first_row, rows, *k, conjugate, b, a, 1, c);
        });
  }

  static void* Named(std::string_view name) {
    if (name == "gemm_") return reinterpret_cast<void*>(Gemm);
    if (name == "gemv_") return reinterpret_cast<void*>(Gemv);
    if (name == (kIsComplex<T> ? "gerc_" : "ger_")) return reinterpret_cast<void*>(Ger);
    if (name == "trmm_") return reinterpret_cast<void*>(Trmm);
    return name == (kIsComplex<T> ? "her2k_" : "syr2k_") ? reinterpret_cast<void*>(Syr2k) : nullptr;
  }
};

}  // namespace

ScopedPool::ScopedPool(ThreadPool* pool) : outer_(std::exchange(current_pool, pool)) {}
ScopedPool::~ScopedPool() { current_pool = outer_; }

void ShareOut(int size, double multiplications, absl::FunctionRef<void(int, int)> body) {
  ShareUnevenly(size, multiplications, [](double share) { return share; }, body);
}

template <typename T>
void Blas<T>::Gemm(char op_a, char op_b, int m, int n, int k, T alpha, Matrix<T> a, Matrix<T> b,
                   T beta, Matrix<T> c) {
  static const Fortran<T> kGemm("gemm");
  const bool by_rows = m > n;
  ShareOut(by_rows ? m : n, Multiplications<T>(m, n, k), [&](int first, int count) {
    const int row = by_rows ? first : 0;
    const int column = by_rows ? 0 : first;
    kGemm(op_a, op_b, by_rows ? count : m, by_rows ? n : count, k, alpha,
          RowsFrom(op_a, a, row).data, a.stride, Is(op_b, 'N') ? b.At(0, column) : b.At(column, 0),
          b.stride, beta, c.At(row, column), c.stride);
  });
}

template <typename T>
void Blas<T>::Trsm(char side, char triangle, char op, char diagonal, int m, int n, T alpha,
                   Matrix<T> a, Matrix<T> b) {
  ShareBesideTriangle<T>(side, m, n, b, [&](int rows, int columns, Matrix<T> part) {
    SolveByHalves(side, triangle, op, diagonal, rows, columns, alpha, a, part);
  });
}

template <typename T>
void Blas<T>::SubtractGram(char triangle, char op, int n, int k, Matrix<T> a, Matrix<T> c) {
  static const Fortran<T> kSyrk("syrk", "herk");
  ShareTriangle(triangle, n, Multiplications<T>(n, n, k) / 2,
                [&](int first, int count, int first_row, int rows) {
                  kSyrk(triangle, op, count, k, RealOf<T>(-1), RowsFrom(op, a, first).data,
                        a.stride, RealOf<T>(1), c.At(first, first), c.stride);
                  UpdateRectangle<T>(op, first, count, first_row, rows, k, -1, a, a, 1, c);
                });
}

template struct Blas<float>;
template struct Blas<double>;
template struct Blas<std::complex<float>>;
template struct Blas<std::complex<double>>;

void* ParallelFormOf(std::string_view name) {
  if (name.starts_with('s')) return ForLapack<float>::Named(name.substr(1));
  if (name.starts_with('d')) return ForLapack<double>::Named(name.substr(1));
  if (name.starts_with('c')) return ForLapack<std::complex<float>>::Named(name.substr(1));
  return name.starts_with('z') ? ForLapack<std::complex<double>>::Named(name.substr(1)) : nullptr;
}

}  // namespace hlod::cpu::lapack
