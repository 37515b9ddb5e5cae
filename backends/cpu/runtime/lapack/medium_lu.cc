#include "backends/cpu/runtime/lapack/medium_lu.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "backends/cpu/runtime/routines/vectors.h"

namespace hlod::cpu::lapack {
namespace {

// Takes `kSteps` steps of the elimination, from `first` on, in one column to their right.
template <typename T, int kBytes, int kSteps>
HLOD_INLINE void Eliminate(int m, Matrix<T> a, int first, const int* pivots, T* column) {
  constexpr int kLanes = kBytes / sizeof(T);
  const T* lower[kSteps];
  T factors[kSteps];
  for (int j = first; j < first + kSteps; ++j) std::swap(column[j], column[pivots[j] - 1]);
#pragma unroll
  for (int step = 0; step < kSteps; ++step) {
    lower[step] = a.At(0, first + step);
    factors[step] = column[first + step];
    for (int k = 0; k < step; ++k) factors[step] -= lower[k][first + step] * factors[k];
    column[first + step] = factors[step];
  }
  // Whole vectors go up from the end, so that each step loads them as the one before stored them.
  int end = m;
#pragma nounroll
  for (; end - kLanes >= first + kSteps; end -= kLanes) {
    Vector<T, kBytes> x = At<kBytes>(column + end - kLanes).value;
    for (int k = 0; k < kSteps; ++k) x -= factors[k] * At<kBytes>(lower[k] + end - kLanes).value;
    At<kBytes>(column + end - kLanes).value = x;
  }
#pragma clang loop unroll(disable) vectorize(disable)
  for (int i = first + kSteps; i < end; ++i) {
    for (int k = 0; k < kSteps; ++k) column[i] -= factors[k] * lower[k][i];
  }
}

// Returns false if the pivot is zero.
template <typename T>
HLOD_INLINE bool ChoosePivot(int m, Matrix<T> a, int j, int* pivots) {
  T* column = a.At(0, j);
  int pivot = j;
  T largest = std::abs(column[j]);
  for (int i = j + 1; i < m; ++i) {
    pivot = std::abs(column[i]) > largest ? i : pivot;
    largest = std::max(largest, std::abs(column[i]));
  }
  pivots[j] = pivot + 1;
  if (largest == 0) return false;
  if (pivot != j) {
    for (int k = 0; k <= j; ++k) std::swap(*a.At(j, k), *a.At(pivot, k));
  }
  const T divisor = column[j];
  for (int i = j + 1; i < m; ++i) column[i] /= divisor;
  return true;
}

// Four steps at a time, so that the rest of the matrix is stored a quarter as often.
template <typename T, int kBytes>
HLOD_INLINE int Factor(int m, int n, Matrix<T> a, int* pivots) {
  constexpr int kPanel = 4;
  const int steps = std::min(m, n);
  int info = 0;
  for (int first = 0; first < steps; first += kPanel) {
    const bool is_whole = first + kPanel <= steps;
    const int end = is_whole ? first + kPanel : n;
    for (int j = first; j < std::min(end, steps); ++j) {
      if (!ChoosePivot(m, a, j, pivots) && info == 0) info = j + 1;
      for (int k = j + 1; k < end; ++k) Eliminate<T, kBytes, 1>(m, a, j, pivots, a.At(0, k));
    }
    for (int k = end; k < n; ++k) Eliminate<T, kBytes, kPanel>(m, a, first, pivots, a.At(0, k));
  }
  return info;
}

template <typename T>
[[HLOD_AVX2]] int FactorAvx2(int m, int n, Matrix<T> a, int* pivots) {
  return Factor<T, 4 * sizeof(T)>(m, n, a, pivots);
}

}  // namespace

template <typename T>
int MediumLu(int m, int n, Matrix<T> a, int* pivots) {
  return FactorAvx2(m, n, a, pivots);
}

template int MediumLu(int m, int n, Matrix<float> a, int* pivots);
template int MediumLu(int m, int n, Matrix<double> a, int* pivots);

}  // namespace hlod::cpu::lapack
