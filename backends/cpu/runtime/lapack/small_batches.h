// Decompositions of many small real matrices, one to each lane of a vector. LAPACK would spend its
// time on calls and on single divisions. They work in f64, and no member affects another's result.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_LAPACK_SMALL_BATCHES_H_
#define HLOD_BACKENDS_CPU_RUNTIME_LAPACK_SMALL_BATCHES_H_

#include <algorithm>
#include <cstdint>

#include "backends/cpu/runtime/lapack/batch.h"

namespace hlod::cpu::lapack {

inline constexpr int kMaxLaneSize = 16;

inline bool SuitsLanes(const Call& call, int m, int n) {
  constexpr int64_t kMinBatch = 16;
  return !IsComplex(call.type()) && call.batch() >= kMinBatch && std::max(m, n) <= kMaxLaneSize;
}

// Each takes the operands and gives the results of the LAPACK routine that it stands in for, whose
// letters it takes.
Plan GeqrfInLanes(const Call& call, int m, int n);
Plan OrgqrInLanes(const Call& call, int m, int n, int reflectors);

// By Jacobi's methods, so the signs of the vectors may not be LAPACK's.
Plan SyevdInLanes(const Call& call, char mode, char triangle, int n);
Plan GesddInLanes(const Call& call, char mode, int m, int n);

}  // namespace hlod::cpu::lapack

#endif  // HLOD_BACKENDS_CPU_RUNTIME_LAPACK_SMALL_BATCHES_H_
