// These iterate, and LAPACK may neither end nor stay in its buffers on a NaN. So a matrix that is
// not finite fails at once, which JAX turns into NaN throughout.

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "backends/cpu/runtime/lapack/batch.h"
#include "backends/cpu/runtime/lapack/routines.h"
#include "backends/cpu/runtime/lapack/small_batches.h"

namespace hlod::cpu::lapack {
namespace {

template <typename T>
bool IsFinite(const T* values, int count) {
  int bad = 0;
  for (int i = 0; i < count; ++i)
    bad += std::isfinite(std::real(values[i])) && std::isfinite(std::imag(values[i])) ? 0 : 1;
  return bad == 0;
}

template <typename T>
bool IsTriangleFinite(char triangle, int n, Matrix<T> a) {
  for (int j = 0; j < n; ++j) {
    if (!(triangle == 'L' ? IsFinite(a.At(j, j), n - j) : IsFinite(a.At(0, j), j + 1)))
      return false;
  }
  return true;
}

// A letter that asks for vectors becomes 'N' if nothing reads them.
char UnlessUnused(char mode, bool is_unused) { return is_unused ? 'N' : mode; }

template <typename T>
Plan Syevd(Call& call) {
  const char asked = call.Letter("mode", "NV");
  const char triangle = call.Letter("uplo", "LU");
  call.Expect({"T:nn", "T:nn R:n i:", "0"});
  const char mode = UnlessUnused(asked, call.IsUnused(0));
  const int n = call.Size('n');
  if (SuitsLanes(call, n, n)) return SyevdInLanes(call, mode, triangle, n);
  auto run = [=](Member& x) {
    static const Fortran<T> kSyevd("syevd", "heevd");
    T* a = x.result<T>(0);
    int* info = x.result<int>(2);
    if (!IsTriangleFinite<T>(triangle, n, {a, n})) {
      *info = kNotFinite;
      return;
    }
    const int integer_count = 3 + 5 * n;
    const int real_count = kIsComplex<T> ? 1 + 5 * n + (mode == 'V' ? 2 * n * n : 0) : 0;
    int* integers = x.Scratch<int>(integer_count);
    auto* reals = x.Scratch<RealOf<T>>(real_count);
    auto* values = x.result<RealOf<T>>(1);
    x.WithWork<T>([&](T* work, int size) {
      if constexpr (kIsComplex<T>) {
        kSyevd(mode, triangle, n, a, n, values, work, size, reals, real_count, integers,
               integer_count, info);
      } else {
        kSyevd(mode, triangle, n, a, n, values, work, size, integers, integer_count, info);
      }
    });
  };
  return {run, CyclesOf(n, n, 3)};
}

// LAPACK gives the vectors of a conjugate pair of values as one real and one imaginary column.
template <typename T>
void UnpackVectors(int n, const T* imaginary_values, Matrix<T> packed,
                   Matrix<std::complex<T>> vectors) {
  for (int j = 0; j < n; ++j) {
    const bool is_pair = imaginary_values[j] != 0 && j + 1 < n;
    for (int i = 0; i < n; ++i) {
      *vectors.At(i, j) = {*packed.At(i, j), is_pair ? *packed.At(i, j + 1) : 0};
      if (is_pair) *vectors.At(i, j + 1) = std::conj(*vectors.At(i, j));
    }
    if (is_pair) ++j;
  }
}

template <typename T>
Plan Geev(Call& call) {
  const char asked_left = call.Letter("compute_left", "NV");
  const char asked_right = call.Letter("compute_right", "NV");
  call.Expect({"T:nn", absl::StrCat(kIsComplex<T> ? "T:n" : "T:n T:n", " C:nn C:nn i:")});
  constexpr int kLeft = kIsComplex<T> ? 1 : 2;  // The results after the values.
  const char left = UnlessUnused(asked_left, call.IsUnused(kLeft));
  const char right = UnlessUnused(asked_right, call.IsUnused(kLeft + 1));
  const int n = call.Size('n');
  auto run = [=](Member& x) {
    static const Fortran<T> kGeev("geev");
    using Complex = std::complex<RealOf<T>>;
    int* info = x.result<int>(kLeft + 2);
    if (!IsFinite(x.operand<T>(0), n * n)) {
      *info = kNotFinite;
      return;
    }
    T* a = x.Scratch<T>(n * n);
    std::copy_n(x.operand<T>(0), n * n, a);
    if constexpr (kIsComplex<T>) {
      auto* reals = x.Scratch<RealOf<T>>(2 * n);
      x.WithWork<T>([&](T* work, int size) {
        kGeev(left, right, n, a, n, x.result<T>(0), x.result<T>(kLeft), n, x.result<T>(kLeft + 1),
              n, work, size, reals, info);
      });
    } else {
      T* lefts = x.Scratch<T>(left == 'V' ? n * n : 0);
      T* rights = x.Scratch<T>(right == 'V' ? n * n : 0);
      x.WithWork<T>([&](T* work, int size) {
        kGeev(left, right, n, a, n, x.result<T>(0), x.result<T>(1), lefts, n, rights, n, work, size,
              info);
      });
      if (*info != 0) return;
      if (left == 'V')
        UnpackVectors<T>(n, x.result<T>(1), {lefts, n}, {x.result<Complex>(kLeft), n});
      if (right == 'V')
        UnpackVectors<T>(n, x.result<T>(1), {rights, n}, {x.result<Complex>(kLeft + 1), n});
    }
  };
  return {run, CyclesOf(n, n, 10)};
}

template <typename T>
Plan Gees(Call& call) {
  const char mode = call.Letter("mode", "NV");
  const char sort = call.Letter("sort", "N");
  call.Expect(
      {"T:nn", absl::StrCat("T:nn T:nn ", kIsComplex<T> ? "T:n" : "T:n T:n", " i: i:"), "0"});
  const int n = call.Size('n');
  auto run = [=](Member& x) {
    static const Fortran<T> kGees("gees");
    constexpr int kSelected = kIsComplex<T> ? 3 : 4;
    T* a = x.result<T>(0);
    int* selected = x.result<int>(kSelected);
    int* info = x.result<int>(kSelected + 1);
    if (!IsFinite(a, n * n)) {
      *info = kNotFinite;
      return;
    }
    auto* reals = x.Scratch<RealOf<T>>(n);
    x.WithWork<T>([&](T* work, int size) {
      if constexpr (kIsComplex<T>) {
        kGees(mode, sort, nullptr, n, a, n, selected, x.result<T>(2), x.result<T>(1), n, work, size,
              reals, nullptr, info);
      } else {
        kGees(mode, sort, nullptr, n, a, n, selected, x.result<T>(2), x.result<T>(3),
              x.result<T>(1), n, work, size, nullptr, info);
      }
    });
  };
  return {run, CyclesOf(n, n, 10)};
}

// gesdd divides and conquers, and gesvd iterates with QR.
template <typename T, bool kDivides>
Plan SingularValues(Call& call) {
  const char asked = call.Letter("mode", "ANS");
  const char* vectors = asked == 'A' ? "T:mm T:nn" : asked == 'S' ? "T:mk T:kn" : "T:mu T:vn";
  call.Expect({"T:mn", absl::StrCat("T:mn R:k ", vectors, " i:"), "0"});
  const char mode = UnlessUnused(asked, call.IsUnused(2) && call.IsUnused(3));
  const int m = call.Size('m');
  const int n = call.Size('n');
  const int k = std::min(m, n);
  if (kDivides && SuitsLanes(call, m, n)) return GesddInLanes(call, mode, m, n);
  auto run = [=](Member& x) {
    static const Fortran<T> kRoutine(kDivides ? "gesdd" : "gesvd");
    T* a = x.result<T>(0);
    int* info = x.result<int>(4);
    if (!IsFinite(a, m * n)) {
      *info = kNotFinite;
      return;
    }
    // The sizes that zgesdd's documentation asks for, which are also enough for zgesvd.
    const int64_t real_count =
        mode == 'N' || !kDivides ? 7 * k : int64_t{k} * std::max(5 * k + 5, 2 * (m + n) + 1);
    auto* reals = x.Scratch<RealOf<T>>(kIsComplex<T> ? real_count : 0);
    int* integers = x.Scratch<int>(8 * k);
    x.WithWork<T>([&](T* work, int size) {
      auto solve = [&](auto... last) {
        auto* values = x.result<RealOf<T>>(1);
        const int v_rows = mode == 'A' ? n : k;
        if constexpr (kDivides) {
          kRoutine(mode, m, n, a, m, values, x.result<T>(2), m, x.result<T>(3), v_rows, work, size,
                   last..., integers, info);
        } else {
          kRoutine(mode, mode, m, n, a, m, values, x.result<T>(2), m, x.result<T>(3), v_rows, work,
                   size, last..., info);
        }
      };
      kIsComplex<T> ? solve(reals) : solve();
    });
  };
  return {run, CyclesOf(m, n, 8)};
}

template <typename T>
constexpr Planner kGesdd = SingularValues<T, true>;

template <typename T>
constexpr Planner kGesvd = SingularValues<T, false>;

}  // namespace

void AddDecompositions(CpuRoutines& table) {
  AddRoutines("gees", "", HLOD_FOR_EACH_TYPE(Gees), table);
  AddRoutines("geev", "", HLOD_FOR_EACH_TYPE(Geev), table);
  AddRoutines("gesdd", "", HLOD_FOR_EACH_TYPE(kGesdd), table);
  AddRoutines("gesvd", "", HLOD_FOR_EACH_TYPE(kGesvd), table);
  AddRoutines("syevd", "heevd", HLOD_FOR_EACH_TYPE(Syevd), table);
}

}  // namespace hlod::cpu::lapack
