#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "backends/cpu/runtime/lapack/batch.h"
#include "backends/cpu/runtime/lapack/medium_lu.h"
#include "backends/cpu/runtime/lapack/routines.h"

namespace hlod::cpu::lapack {
namespace {

// Up to this size plain loops are done before OpenBLAS has locked and filled its buffers.
constexpr int kMaxLoopedSize = 12;

// A larger matrix is halved, so that most of the work is products on all threads.
constexpr int kMaxUnsplitSize = 96;

int HalfOf(int size) { return size / 32 * 16; }

template <typename T>
T Conjugate(T x) {
  if constexpr (kIsComplex<T>) {
    return std::conj(x);
  } else {
    return x;
  }
}

// The size by which LAPACK picks pivots.
template <typename T>
RealOf<T> Magnitude(T x) {
  return std::abs(std::real(x)) + std::abs(std::imag(x));
}

// These return LAPACK's `info`: 0, or the first step that failed, counted from 1. So are pivots.
template <typename T>
int LuByLoops(int m, int n, Matrix<T> a, int* pivots) {
  int info = 0;
  for (int j = 0; j < std::min(m, n); ++j) {
    T* column = a.At(0, j);
    int pivot = j;
    for (int i = j + 1; i < m; ++i)
      pivot = Magnitude(column[i]) > Magnitude(column[pivot]) ? i : pivot;
    pivots[j] = pivot + 1;
    for (int k = 0; k < n; ++k) std::swap(*a.At(j, k), *a.At(pivot, k));
    if (column[j] != T(0)) {
      for (int i = j + 1; i < m; ++i) column[i] /= column[j];
    } else if (info == 0) {
      info = j + 1;
    }
    for (int k = j + 1; k < n; ++k) {
      const T factor = *a.At(j, k);
      for (int i = j + 1; i < m; ++i) *a.At(i, k) -= column[i] * factor;
    }
  }
  return info;
}

// [A B] = [L 0] [U X]     Factor the left half, solve for X, and factor D - Y X.
// [C D]   [Y .] [0 .]
template <typename T>
int Lu(int m, int n, Matrix<T> a, int* pivots, const Member& member) {
  static const Fortran<T> kGetrf("getrf");
  static const Fortran<T> kSwapRows("laswp");
  const int steps = std::min(m, n);
  int info = 0;
  if (steps <= kMaxUnsplitSize) {
    kGetrf(m, n, a.data, a.stride, pivots, &info);
    return info;
  }
  const int half = HalfOf(steps);
  info = Lu(m, half, a, pivots, member);
  if (member.IsCancelled()) return info;
  ShareOut(n - half, static_cast<double>(m) * half * (n - half), [&](int first, int count) {
    const Matrix<T> right = a.From(0, half + first);
    kSwapRows(count, right.data, a.stride, 1, half, pivots, 1);
    Blas<T>::Trsm('L', 'L', 'N', 'U', half, count, 1, a, right);
    Blas<T>::Gemm('N', 'N', m - half, count, half, -1, a.From(half, 0), right, 1,
                  right.From(half, 0));
  });
  const int later = Lu(m - half, n - half, a.From(half, half), pivots + half, member);
  if (member.IsCancelled()) return info;
  for (int j = half; j < steps; ++j) pivots[j] += half;
  constexpr double kMultiplicationsPerSwap = 50;
  ShareOut(half, kMultiplicationsPerSwap * half * (steps - half), [&](int first, int count) {
    kSwapRows(count, a.At(0, first), a.stride, half + 1, steps, pivots, 1);
  });
  return info == 0 && later > 0 ? half + later : info;
}

template <typename T>
Plan Getrf(Call& call) {
  call.Expect({"T:mn", "T:mn i:k i:", "0"});
  const int m = call.Size('m');
  const int n = call.Size('n');
  const bool is_small = std::max(m, n) <= kMaxLoopedSize;
  if constexpr (!kIsComplex<T>) {
    if (!is_small && std::max(m, n) <= kMaxUnsplitSize && call.isa().Has(Isa::kAvx2)) {
      auto run = [=](Member& x) {
        *x.result<int>(2) = MediumLu<T>(m, n, {x.result<T>(0), m}, x.result<int>(1));
      };
      return {run, CyclesOf(m, n, 0.05), false};
    }
  }
  auto run = [=](Member& x) {
    const Matrix<T> a = {x.result<T>(0), m};
    *x.result<int>(2) =
        is_small ? LuByLoops(m, n, a, x.result<int>(1)) : Lu(m, n, a, x.result<int>(1), x);
  };
  return {run, CyclesOf(m, n, 0.1), !is_small};
}

// `at(i, j)` is an element of the lower triangle, or its mirror image in the upper one.
template <typename T>
int CholeskyByLoops(char triangle, int n, Matrix<T> a) {
  auto at = [&](int i, int j) -> T& { return triangle == 'L' ? *a.At(i, j) : *a.At(j, i); };
  for (int j = 0; j < n; ++j) {
    for (int k = 0; k < j; ++k) {
      for (int i = j; i < n; ++i) at(i, j) -= at(i, k) * Conjugate(at(j, k));
    }
    if (!(std::real(at(j, j)) > 0)) return j + 1;
    const RealOf<T> root = std::sqrt(std::real(at(j, j)));
    at(j, j) = root;
    for (int i = j + 1; i < n; ++i) at(i, j) /= root;
  }
  return 0;
}

template <typename T>
int Cholesky(char triangle, int n, Matrix<T> a, const Member& member) {
  static const Fortran<T> kPotrf("potrf");
  int info = 0;
  if (n <= kMaxUnsplitSize) {
    kPotrf(triangle, n, a.data, a.stride, &info);
    return info;
  }
  const int half = HalfOf(n);
  info = Cholesky(triangle, half, a, member);
  if (info != 0 || member.IsCancelled()) return info;
  if (triangle == 'L') {
    Blas<T>::Trsm('R', 'L', 'C', 'N', n - half, half, 1, a, a.From(half, 0));
    Blas<T>::SubtractGram('L', 'N', n - half, half, a.From(half, 0), a.From(half, half));
  } else {
    Blas<T>::Trsm('L', 'U', 'C', 'N', half, n - half, 1, a, a.From(0, half));
    Blas<T>::SubtractGram('U', 'C', n - half, half, a.From(0, half), a.From(half, half));
  }
  info = Cholesky(triangle, n - half, a.From(half, half), member);
  return info > 0 ? half + info : 0;
}

template <typename T>
Plan Potrf(Call& call) {
  const char triangle = call.Letter("uplo", "LU");
  call.Expect({"T:nn", "T:nn i:", "0"});
  const int n = call.Size('n');
  auto run = [=](Member& x) {
    const Matrix<T> a = {x.result<T>(0), n};
    *x.result<int>(1) =
        n <= kMaxLoopedSize ? CholeskyByLoops(triangle, n, a) : Cholesky(triangle, n, a, x);
  };
  return {run, CyclesOf(n, n, 0.05), n > kMaxLoopedSize};
}

// x * op(a) = b is transpose(op(a)) * x = b on each row, so both sides come to a lower or an upper
// triangle and some vectors.
template <typename T>
void SolveByLoops(char side, char triangle, char op, char diagonal, int m, int n, Matrix<T> a,
                  Matrix<T> b) {
  const bool is_left = side == 'L';
  const bool is_flipped = (op != 'N') == is_left;
  const bool goes_forwards = (triangle == 'L') != is_flipped;
  const int size = is_left ? m : n;
  const int vectors = is_left ? n : m;
  auto coefficient = [&](int i, int j) {
    const T value = is_flipped ? *a.At(j, i) : *a.At(i, j);
    return op == 'C' ? Conjugate(value) : value;
  };
  auto x = [&](int i, int vector) -> T& { return is_left ? *b.At(i, vector) : *b.At(vector, i); };
  auto row_of = [&](int step) { return goes_forwards ? step : size - 1 - step; };
  for (int step = 0; step < size; ++step) {
    const int j = row_of(step);
    if (diagonal == 'N') {
      const T divisor = coefficient(j, j);
      for (int vector = 0; vector < vectors; ++vector) x(j, vector) /= divisor;
    }
    for (int later = step + 1; later < size; ++later) {
      const T factor = coefficient(row_of(later), j);
      for (int vector = 0; vector < vectors; ++vector)
        x(row_of(later), vector) -= factor * x(j, vector);
    }
  }
}

template <typename T>
Plan Trsm(Call& call) {
  const char side = call.Letter("side", "LR");
  const char triangle = call.Letter("uplo", "LU");
  const char op = call.Letter("trans_x", "NTC");
  const char diagonal = call.Letter("diag", "NU");
  call.Expect({side == 'L' ? "T:mm T:mn" : "T:nn T:mn", "T:mn", "1"});
  const int m = call.Size('m');
  const int n = call.Size('n');
  const int size = side == 'L' ? m : n;
  const bool is_small = std::max(m, n) <= kMaxLoopedSize;
  auto run = [=](Member& x) {
    const Matrix<T> a = {x.operand<T>(0), size};
    const Matrix<T> b = {x.result<T>(0), std::max(m, 1)};
    if (is_small) return SolveByLoops(side, triangle, op, diagonal, m, n, a, b);
    static const Fortran<T> kTrsv("trsv");
    if (side == 'L' && n == 1) return kTrsv(triangle, op, diagonal, m, a.data, a.stride, b.data, 1);
    Blas<T>::Trsm(side, triangle, op, diagonal, m, n, 1, a, b);
  };
  return {run, (0.05 * size + 4) * m * n + 0.25 * size * size, !is_small};
}

// The first element of the lower diagonal and the last of the upper one lie outside the matrix.
template <typename T>
Plan Gtsv(Call& call) {
  call.Expect({"T:n T:n T:n T:nr", "T:n T:n T:n T:nr i:", "0123"});
  const int n = call.Size('n');
  const int sides = call.Size('r');
  auto run = [=](Member& x) {
    static const Fortran<T> kGtsv("gtsv");
    kGtsv(n, sides, x.result<T>(0) + 1, x.result<T>(1), x.result<T>(2), x.result<T>(3), n,
          x.result<int>(4));
  };
  return {run, 30.0 * n * (sides + 1)};
}

// Elimination with partial pivoting, in which a pivot that is lost in the matrix's rounding is
// replaced by one that is not. Inverse iteration needs that.
template <typename T>
void SolvePerturbed(int n, int sides, Member& x) {
  using Real = RealOf<T>;
  const T* lower = x.operand<T>(0);
  T* main = x.Scratch<T>(n);
  T* upper = x.Scratch<T>(n);
  T* fill = x.Scratch<T>(n);  // The second diagonal above, which a swap of rows fills.
  Real largest = 0;
  for (int i = 0; i < n; ++i) {
    main[i] = x.operand<T>(1)[i];
    upper[i] = i + 1 < n ? x.operand<T>(2)[i] : 0;
    fill[i] = 0;
    largest =
        std::max({largest, std::abs(main[i]), std::abs(upper[i]), i > 0 ? std::abs(lower[i]) : 0});
  }
  const Real least =
      std::max(std::numeric_limits<Real>::epsilon() * largest, std::numeric_limits<Real>::min());
  const Matrix<T> b = {x.result<T>(0), n};
  for (int i = 0; i < n; ++i) {
    T below = i + 1 < n ? lower[i + 1] : 0;
    if (std::abs(below) > std::abs(main[i])) {
      std::swap(main[i], below);
      std::swap(upper[i], main[i + 1]);
      std::swap(fill[i], upper[i + 1]);
      for (int j = 0; j < sides; ++j) std::swap(*b.At(i, j), *b.At(i + 1, j));
    }
    if (std::abs(main[i]) < least) main[i] = std::real(main[i]) < 0 ? -least : least;
    if (i + 1 == n) break;
    const T factor = below / main[i];
    main[i + 1] -= factor * upper[i];
    upper[i + 1] -= factor * fill[i];
    for (int j = 0; j < sides; ++j) *b.At(i + 1, j) -= factor * *b.At(i, j);
  }
  for (int j = 0; j < sides; ++j) {
    T* y = b.At(0, j);
    for (int i = n - 1; i >= 0; --i) {
      if (i + 1 < n) y[i] -= upper[i] * y[i + 1];
      if (i + 2 < n) y[i] -= fill[i] * y[i + 2];
      y[i] /= main[i];
    }
  }
}

template <typename T>
Plan PerturbedGtsv(Call& call) {
  call.Expect({"T:n T:n T:n T:nr", "T:nr", "3"});
  const int n = call.Size('n');
  const int sides = call.Size('r');
  return {[=](Member& x) { SolvePerturbed<T>(n, sides, x); }, 30.0 * n * (sides + 1), false};
}

}  // namespace

void AddSolvers(CpuRoutines& table) {
  AddRoutines("getrf", "", HLOD_FOR_EACH_TYPE(Getrf), table);
  AddRoutines("gtsv", "", HLOD_FOR_EACH_TYPE(Gtsv), table);
  AddRoutines("potrf", "", HLOD_FOR_EACH_TYPE(Potrf), table);
  AddRoutines("trsm", "", HLOD_FOR_EACH_TYPE(Trsm), table);
  AddUntypedRoutine("tridiagonal_solve_perturbed_ffi", HLOD_FOR_EACH_TYPE(PerturbedGtsv), table);
}

}  // namespace hlod::cpu::lapack
