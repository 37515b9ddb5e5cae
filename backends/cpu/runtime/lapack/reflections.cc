#include <algorithm>

#include "backends/cpu/runtime/lapack/batch.h"
#include "backends/cpu/runtime/lapack/routines.h"
#include "backends/cpu/runtime/lapack/small_batches.h"

namespace hlod::cpu::lapack {
namespace {

template <typename T>
Plan Geqrf(Call& call) {
  call.Expect({"T:mn", "T:mn T:k", "0"});
  const int m = call.Size('m');
  const int n = call.Size('n');
  if (SuitsLanes(call, m, n)) return GeqrfInLanes(call, m, n);
  auto run = [=](Member& x) {
    static const Fortran<T> kGeqrf("geqrf");
    int info = 0;
    x.WithWork<T>([&](T* work, int size) {
      kGeqrf(m, n, x.result<T>(0), m, x.result<T>(1), work, size, &info);
    });
  };
  return {run, CyclesOf(m, n, 0.5)};
}

template <typename T>
Plan Geqp3(Call& call) {
  call.Expect({"T:mn i:n", "T:mn i:n T:k", "01"});
  const int m = call.Size('m');
  const int n = call.Size('n');
  auto run = [=](Member& x) {
    static const Fortran<T> kGeqp3("geqp3");
    auto* norms = x.Scratch<RealOf<T>>(2 * n);
    int info = 0;
    x.WithWork<T>([&](T* work, int size) {
      if constexpr (kIsComplex<T>) {
        kGeqp3(m, n, x.result<T>(0), m, x.result<int>(1), x.result<T>(2), work, size, norms, &info);
      } else {
        kGeqp3(m, n, x.result<T>(0), m, x.result<int>(1), x.result<T>(2), work, size, &info);
      }
    });
  };
  return {run, CyclesOf(m, n, 1)};
}

template <typename T>
Plan Orgqr(Call& call) {
  call.Expect({"T:mn T:r", "T:mn", "0"});
  const int m = call.Size('m');
  const int n = call.Size('n');
  const int reflectors = call.Size('r');
  call.Require(m >= n && n >= reflectors, "takes no more taus than columns, nor columns than rows");
  if (SuitsLanes(call, m, n)) return OrgqrInLanes(call, m, n, reflectors);
  auto run = [=](Member& x) {
    static const Fortran<T> kOrgqr("orgqr", "ungqr");
    int info = 0;
    x.WithWork<T>([&](T* work, int size) {
      kOrgqr(m, n, reflectors, x.result<T>(0), m, x.operand<T>(1), work, size, &info);
    });
  };
  return {run, CyclesOf(m, n, 0.5)};
}

template <typename T>
Plan Ormqr(Call& call) {
  const bool is_left = call.Integer("left") != 0;
  const char op = call.Integer("transpose") == 0 ? 'N' : kIsComplex<T> ? 'C' : 'T';
  call.Expect({is_left ? "T:mc T:r T:mn" : "T:nc T:r T:mn", "T:mn", "2"});
  const int m = call.Size('m');
  const int n = call.Size('n');
  const int rows = is_left ? m : n;
  const int reflectors = call.Size('r');
  call.Require(reflectors <= std::min(rows, call.Size('c')), "takes no more taus than reflectors");
  auto run = [=](Member& x) {
    static const Fortran<T> kOrmqr("ormqr", "unmqr");
    T* vectors = x.Scratch<T>(rows * reflectors);  // LAPACK writes to them, and then undoes that.
    std::copy_n(x.operand<T>(0), rows * reflectors, vectors);
    int info = 0;
    x.WithWork<T>([&](T* work, int size) {
      kOrmqr(is_left ? 'L' : 'R', op, m, n, reflectors, vectors, rows, x.operand<T>(1),
             x.result<T>(0), std::max(m, 1), work, size, &info);
    });
  };
  return {run, CyclesOf(m, n, 0.5)};
}

template <typename T>
Plan Gehrd(Call& call) {
  const int low = call.Integer("low");
  const int high = call.Integer("high");
  call.Expect({"T:nn", "T:nn T:p i:", "0"});
  const int n = call.Size('n');
  call.Require(n == 0 || (1 <= low && low <= high && high <= n), "needs 1 <= low <= high <= n");
  auto run = [=](Member& x) {
    static const Fortran<T> kGehrd("gehrd");
    x.WithWork<T>([&](T* work, int size) {
      kGehrd(n, low, high, x.result<T>(0), n, x.result<T>(1), work, size, x.result<int>(2));
    });
  };
  return {run, CyclesOf(n, n, 1)};
}

template <typename T>
Plan Sytrd(Call& call) {
  const char triangle = call.Letter("uplo", "LU");
  call.Expect({"T:nn", "T:nn R:n R:p T:p i:", "0"});
  const int n = call.Size('n');
  auto run = [=](Member& x) {
    static const Fortran<T> kSytrd("sytrd", "hetrd");
    x.WithWork<T>([&](T* work, int size) {
      kSytrd(triangle, n, x.result<T>(0), n, x.result<RealOf<T>>(1), x.result<RealOf<T>>(2),
             x.result<T>(3), work, size, x.result<int>(4));
    });
  };
  return {run, CyclesOf(n, n, 0.5)};
}

}  // namespace

void AddReflections(CpuRoutines& table) {
  AddRoutines("gehrd", "", HLOD_FOR_EACH_TYPE(Gehrd), table);
  AddRoutines("geqp3", "", HLOD_FOR_EACH_TYPE(Geqp3), table);
  AddRoutines("geqrf", "", HLOD_FOR_EACH_TYPE(Geqrf), table);
  AddRoutines("orgqr", "ungqr", HLOD_FOR_EACH_TYPE(Orgqr), table);
  AddRoutines("ormqr", "unmqr", HLOD_FOR_EACH_TYPE(Ormqr), table);
  AddRoutines("sytrd", "hetrd", HLOD_FOR_EACH_TYPE(Sytrd), table);
}

}  // namespace hlod::cpu::lapack
