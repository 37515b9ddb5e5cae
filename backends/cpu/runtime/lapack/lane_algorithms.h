// Householder's and Jacobi's methods on vectors V of doubles, each lane of which belongs to another
// matrix. The elements must be scaled to at most about 1, so that their squares stay in range.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_LAPACK_LANE_ALGORITHMS_H_
#define HLOD_BACKENDS_CPU_RUNTIME_LAPACK_LANE_ALGORITHMS_H_

#include <algorithm>

#include "backends/cpu/runtime/lapack/small_batches.h"
#include "backends/cpu/runtime/routines/vectors.h"

#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wpsabi"  // No vector is passed in a call: all is inlined.

namespace hlod::cpu::lapack {

template <typename V>
struct LaneMatrix {
  HLOD_INLINE V& operator()(int row, int column) { return data[row + column * rows]; }

  HLOD_INLINE void SetIdentity() {
    for (int j = 0; j < columns; ++j) {
      for (int i = 0; i < rows; ++i) (*this)(i, j) = V{} + (i == j ? 1 : 0);
    }
  }

  // Of two columns, from row `first` on.
  HLOD_INLINE V Dot(int p, int q, int first = 0) {
    V sum = {};
    for (int i = first; i < rows; ++i) sum += (*this)(i, p) * (*this)(i, q);
    return sum;
  }

  HLOD_INLINE void Rotate(int p, int q, const V& cosine, const V& sine) {
    for (int i = 0; i < rows; ++i) {
      const V x = (*this)(i, p);
      const V y = (*this)(i, q);
      (*this)(i, p) = cosine * x - sine * y;
      (*this)(i, q) = sine * x + cosine * y;
    }
  }

  template <typename Mask>
  HLOD_INLINE void SwapColumns(int p, int q, const Mask& swaps) {
    for (int i = 0; i < rows; ++i) {
      const V x = (*this)(i, p);
      (*this)(i, p) = swaps ? (*this)(i, q) : x;
      (*this)(i, q) = swaps ? x : (*this)(i, q);
    }
  }

  int rows;
  int columns;
  V data[kMaxLaneSize * kMaxLaneSize];
};

// Applies I - tau v v' to the columns of `x` from `first` on. v is 1 in row j, and column j of
// `reflectors` below it.
template <typename V>
HLOD_INLINE void Reflect(LaneMatrix<V>& reflectors, int j, const V& tau, LaneMatrix<V>& x,
                         int first) {
  for (int k = first; k < x.columns; ++k) {
    V along = x(j, k);
    for (int i = j + 1; i < x.rows; ++i) along += reflectors(i, j) * x(i, k);
    along *= tau;
    x(j, k) -= along;
    for (int i = j + 1; i < x.rows; ++i) x(i, k) -= along * reflectors(i, j);
  }
}

// Leaves R and the reflectors in `a`, with LAPACK's signs.
template <typename V>
HLOD_INLINE void FactorQr(LaneMatrix<V>& a, LaneMatrix<V>& taus) {
  constexpr double kLeastSquare = 0x1p-900;
  for (int j = 0; j < std::min(a.rows, a.columns); ++j) {
    const V head = a(j, j);
    const V below = a.Dot(j, j, j + 1);
    const V square = head * head + below;
    const auto stays = below == 0 || square < kLeastSquare;
    const V diagonal = -__builtin_elementwise_copysign(__builtin_elementwise_sqrt(square), head);
    const V scale = stays ? V{} : 1 / (head - diagonal);
    taus(0, j) = stays ? V{} : (diagonal - head) / diagonal;
    a(j, j) = stays ? head : diagonal;
    for (int i = j + 1; i < a.rows; ++i) a(i, j) *= scale;
    Reflect(a, j, taus(0, j), a, j + 1);
  }
}

template <typename V>
HLOD_INLINE void FormQ(LaneMatrix<V>& reflectors, LaneMatrix<V>& taus, LaneMatrix<V>& q) {
  q.SetIdentity();
  for (int j = taus.columns - 1; j >= 0; --j) Reflect(reflectors, j, taus(0, j), q, j);
}

// The smaller rotation that makes the symmetric [pp pq; pq qq] diagonal, or none where that is so
// within the tolerance. Finite matrices need none after about ten sweeps.
template <typename V>
struct Rotation {
  static constexpr int kMaxSweeps = 40;

  // `least` is what pq must exceed in any case.
  HLOD_INLINE Rotation(const V& pp, const V& pq, const V& qq, double tolerance, double least) {
    const auto turns =
        pq * pq > tolerance * tolerance * __builtin_elementwise_abs(pp * qq) + least * least;
    turns_any = __builtin_reduce_or(turns) != 0;
    if (!turns_any) return;
    const V gap = qq - pp;
    const V root = __builtin_elementwise_sqrt(gap * gap + 4 * pq * pq);
    tangent = turns ? 2 * pq / (gap + __builtin_elementwise_copysign(root, gap)) : V{};
    cosine = 1 / __builtin_elementwise_sqrt(1 + tangent * tangent);
    sine = tangent * cosine;
    new_pq = turns ? V{} : pq;
  }

  bool turns_any;
  V tangent = {};
  V cosine = {};
  V sine = {};
  V new_pq = {};
};

// Leaves the eigenvalues on the diagonal. `vectors` may have no rows.
template <typename V>
HLOD_INLINE void Diagonalize(LaneMatrix<V>& a, LaneMatrix<V>& vectors, double tolerance) {
  vectors.SetIdentity();
  for (int sweep = 0, turned = 1; turned > 0 && sweep < Rotation<V>::kMaxSweeps; ++sweep) {
    turned = 0;
    for (int gap = 1; gap < a.rows; ++gap) {
      for (int p = 0, q = gap; q < a.rows; ++p, ++q) {
        const Rotation<V> r(a(p, p), a(p, q), a(q, q), tolerance, tolerance * tolerance);
        if (!r.turns_any) continue;
        ++turned;
        const V pp = a(p, p) - r.tangent * a(p, q);
        const V qq = a(q, q) + r.tangent * a(p, q);
        a.Rotate(p, q, r.cosine, r.sine);
        vectors.Rotate(p, q, r.cosine, r.sine);
        for (int k = 0; k < a.rows; ++k) {
          a(p, k) = a(k, p);
          a(q, k) = a(k, q);
        }
        a(p, p) = pp;
        a(q, q) = qq;
        a(p, q) = a(q, p) = r.new_pq;
      }
    }
  }
}

// Rotates the columns of `a` until they are orthogonal, and those of the identity alike.
template <typename V>
HLOD_INLINE void Orthogonalize(LaneMatrix<V>& a, LaneMatrix<V>& vectors, double tolerance) {
  vectors.SetIdentity();
  const double least = tolerance * tolerance * tolerance * tolerance;
  for (int sweep = 0, turned = 1; turned > 0 && sweep < Rotation<V>::kMaxSweeps; ++sweep) {
    turned = 0;
    for (int gap = 1; gap < a.columns; ++gap) {
      for (int p = 0, q = gap; q < a.columns; ++p, ++q) {
        const Rotation<V> r(a.Dot(p, p), a.Dot(p, q), a.Dot(q, q), tolerance, least);
        if (!r.turns_any) continue;
        ++turned;
        a.Rotate(p, q, r.cosine, r.sine);
        vectors.Rotate(p, q, r.cosine, r.sine);
      }
    }
  }
}

// Sorts the row `keys` upwards or downwards, and the columns of two matrices along with it.
template <typename V>
HLOD_INLINE void SortColumns(LaneMatrix<V>& keys, bool descends, LaneMatrix<V>& first,
                             LaneMatrix<V>& second) {
  for (int end = 1; end < keys.columns; ++end) {
    for (int j = end; j > 0; --j) {
      const auto swaps = descends ? keys(0, j - 1) < keys(0, j) : keys(0, j - 1) > keys(0, j);
      for (LaneMatrix<V>* each : {&keys, &first, &second}) each->SwapColumns(j - 1, j, swaps);
    }
  }
}

}  // namespace hlod::cpu::lapack

#pragma clang diagnostic pop

#endif  // HLOD_BACKENDS_CPU_RUNTIME_LAPACK_LANE_ALGORITHMS_H_
