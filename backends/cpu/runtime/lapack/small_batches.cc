#include "backends/cpu/runtime/lapack/small_batches.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "backends/cpu/runtime/isa.h"
#include "backends/cpu/runtime/lapack/lane_algorithms.h"

#pragma clang diagnostic ignored "-Wpsabi"  // As in lane_algorithms.h.

namespace hlod::cpu::lapack {
namespace {

constexpr int kGroup = 8;  // The doubles of the widest vector.

// Some consecutive members of a batch, as the lanes of V.
template <typename T, int kBytes>
class Lanes {
 public:
  using V = Vector<double, kBytes>;
  using Mask = decltype(V{} < V{});
  using Matrix = LaneMatrix<V>;
  static constexpr int kCount = kBytes / sizeof(double);
  static constexpr double kTolerance = sizeof(T) == 4 ? 0x1p-28 : 0x1p-50;

  Lanes(const Member& members, int first)
      : members_(members), first_(first), count_(std::min(members.count() - first, kCount)) {}

  const T* operand(int number) const { return members_.operand<T>(number); }
  T* result(int number) const { return members_.result<T>(number); }

  // These give `x` its sizes from that of the array, or its transpose. Idle lanes hold zeros.
  HLOD_INLINE void Load(const T* array, int rows, int columns, Matrix& x,
                        bool transposes = false) const {
    x.rows = transposes ? columns : rows;
    x.columns = transposes ? rows : columns;
    std::fill_n(x.data, rows * columns, V{});
    array += int64_t{first_} * rows * columns;
    for (int lane = 0; lane < count_; ++lane) {
      for (int j = 0; j < columns; ++j) {
        for (int i = 0; i < rows; ++i) (transposes ? x(j, i) : x(i, j))[lane] = *array++;
      }
    }
  }

  HLOD_INLINE void Store(Matrix& x, T* array, bool transposes = false) const {
    array += int64_t{first_} * x.rows * x.columns;
    for (int lane = 0; lane < count_; ++lane) {
      for (int j = 0; j < (transposes ? x.rows : x.columns); ++j) {
        for (int i = 0; i < (transposes ? x.columns : x.rows); ++i)
          *array++ = static_cast<T>((transposes ? x(j, i) : x(i, j))[lane]);
      }
    }
  }

  // A matrix that is not finite fails, and becomes zeros so that the iteration ends.
  HLOD_INLINE void RequireFinite(Matrix& x, int info_result) const {
    V zero = {};
    for (int i = 0; i < x.rows * x.columns; ++i) zero += x.data[i] * 0;
    const Mask is_finite = zero == 0;
    for (int i = 0; i < x.rows * x.columns; ++i) x.data[i] = is_finite ? x.data[i] : V{};
    for (int lane = 0; lane < count_; ++lane)
      members_.result<int>(info_result)[first_ + lane] = is_finite[lane] != 0 ? 0 : kNotFinite;
  }

  // Divides by a power of two near the largest magnitude, and returns that.
  HLOD_INLINE static V Normalize(V* values, int count) {
    constexpr int64_t kExponent = std::bit_cast<int64_t>(std::numeric_limits<double>::infinity());
    V largest = V{} + std::numeric_limits<double>::min();
    for (int i = 0; i < count; ++i) {
      const V size = __builtin_elementwise_abs(values[i]);
      largest = size > largest ? size : largest;
    }
    largest = largest > 0x1p1022 ? V{} + 0x1p1022 : largest;
    const V scale = __builtin_bit_cast(V, __builtin_bit_cast(Mask, largest) & kExponent);
    const V inverse = 1 / scale;
    for (int i = 0; i < count; ++i) values[i] *= inverse;
    return scale;
  }

 private:
  const Member& members_;
  int first_;
  int count_;
};

template <typename V>
HLOD_INLINE void Resize(LaneMatrix<V>& x, int rows, int columns) {
  x.rows = rows;
  x.columns = columns;
}

struct Geqrf {
  template <typename L>
  HLOD_INLINE void operator()(const L& lanes) const {
    typename L::Matrix a;
    typename L::Matrix taus;
    typename L::V scales[kMaxLaneSize];
    lanes.Load(lanes.result(0), m, n, a);
    Resize(taus, 1, std::min(m, n));
    for (int j = 0; j < n; ++j) scales[j] = L::Normalize(&a(0, j), m);
    FactorQr(a, taus);
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < std::min(j + 1, m); ++i) a(i, j) *= scales[j];
    }
    lanes.Store(a, lanes.result(0));
    lanes.Store(taus, lanes.result(1));
  }

  int m;
  int n;
};

struct Orgqr {
  template <typename L>
  HLOD_INLINE void operator()(const L& lanes) const {
    typename L::Matrix a;
    typename L::Matrix taus;
    typename L::Matrix q;
    lanes.Load(lanes.result(0), m, n, a);
    lanes.Load(lanes.operand(1), 1, reflectors, taus);
    Resize(q, m, n);
    FormQ(a, taus, q);
    lanes.Store(q, lanes.result(0));
  }

  int m;
  int n;
  int reflectors;
};

struct Syevd {
  template <typename L>
  HLOD_INLINE void operator()(const L& lanes) const {
    typename L::Matrix a;
    typename L::Matrix values;
    typename L::Matrix vectors;
    lanes.Load(lanes.result(0), n, n, a, triangle == 'U');
    for (int j = 0; j < n; ++j) {
      for (int i = 0; i < j; ++i) a(i, j) = a(j, i);
    }
    lanes.RequireFinite(a, 2);
    const typename L::V scale = L::Normalize(a.data, n * n);
    Resize(vectors, mode == 'V' ? n : 0, n);
    Diagonalize(a, vectors, L::kTolerance);
    Resize(values, 1, n);
    for (int j = 0; j < n; ++j) values(0, j) = a(j, j) * scale;
    Resize(a, 0, n);
    SortColumns(values, false, vectors, a);
    lanes.Store(vectors, lanes.result(0));
    lanes.Store(values, lanes.result(1));
  }

  char mode;
  char triangle;
  int n;
};

// With a V = B and orthogonal columns in B, the QR decomposition of B has a diagonal R. Its Q is U
// but for signs, and is whole where B has columns of zeros. A wide matrix is transposed first.
struct Gesdd {
  template <typename L>
  HLOD_INLINE void operator()(const L& lanes) const {
    typename L::Matrix a;
    typename L::Matrix row;
    typename L::Matrix right;
    const bool is_wide = m < n;
    const int k = std::min(m, n);
    lanes.Load(lanes.result(0), m, n, a, is_wide);
    lanes.RequireFinite(a, 4);
    const typename L::V scale = L::Normalize(a.data, m * n);
    Resize(right, mode == 'N' ? 0 : k, k);
    Orthogonalize(a, right, L::kTolerance);
    Resize(row, 1, k);
    for (int j = 0; j < k; ++j) row(0, j) = __builtin_elementwise_sqrt(a.Dot(j, j));
    SortColumns(row, true, a, right);
    for (int j = 0; j < k; ++j) row(0, j) *= scale;
    lanes.Store(row, lanes.result(1));
    if (mode == 'N') return;

    typename L::Matrix left;
    Resize(left, a.rows, mode == 'A' ? a.rows : k);
    FactorQr(a, row);
    FormQ(a, row, left);
    for (int j = 0; j < k; ++j) {
      for (int i = 0; i < left.rows; ++i) left(i, j) = a(j, j) < 0 ? -left(i, j) : left(i, j);
    }
    lanes.Store(is_wide ? right : left, lanes.result(2));
    lanes.Store(is_wide ? left : right, lanes.result(3), true);
  }

  char mode;
  int m;
  int n;
};

template <typename T, int kBytes, typename Routine>
HLOD_INLINE void RunGroup(const Routine& routine, const Member& members) {
  for (int first = 0; first < members.count(); first += Lanes<T, kBytes>::kCount)
    routine(Lanes<T, kBytes>(members, first));
}

template <typename T, typename Routine>
void RunBaseline(const Routine& routine, const Member& members) {
  RunGroup<T, 16>(routine, members);
}

template <typename T, typename Routine>
[[HLOD_AVX2]] void RunAvx2(const Routine& routine, const Member& members) {
  RunGroup<T, 32>(routine, members);
}

template <typename T, typename Routine>
[[HLOD_AVX512]] void RunAvx512(const Routine& routine, const Member& members) {
  RunGroup<T, 64>(routine, members);
}

template <typename T, typename Routine>
auto* RunnerFor(Isa isa) {
  if (isa.Has(Isa::kAvx512)) return RunAvx512<T, Routine>;
  return isa.Has(Isa::kAvx2) ? RunAvx2<T, Routine> : RunBaseline<T, Routine>;
}

template <typename Routine>
Plan PlanOf(const Call& call, Routine routine, double cycles) {
  auto* run = call.type() == ElementType::kF32 ? RunnerFor<float, Routine>(call.isa())
                                               : RunnerFor<double, Routine>(call.isa());
  return {.run = [=](Member& members) { run(routine, members); },
          .cycles = cycles / kGroup,
          .needs_library = false,
          .group = kGroup};
}

}  // namespace

Plan GeqrfInLanes(const Call& call, int m, int n) {
  return PlanOf(call, Geqrf{m, n}, CyclesOf(m, n, 0.5));
}

Plan OrgqrInLanes(const Call& call, int m, int n, int reflectors) {
  return PlanOf(call, Orgqr{m, n, reflectors}, CyclesOf(m, n, 0.5));
}

Plan SyevdInLanes(const Call& call, char mode, char triangle, int n) {
  return PlanOf(call, Syevd{mode, triangle, n}, CyclesOf(n, n, 6));
}

Plan GesddInLanes(const Call& call, char mode, int m, int n) {
  return PlanOf(call, Gesdd{mode, m, n}, CyclesOf(m, n, 8));
}

}  // namespace hlod::cpu::lapack
