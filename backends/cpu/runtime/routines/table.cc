#include "backends/cpu/runtime/routines/table.h"

#include "backends/cpu/runtime/lapack/routines.h"
#include "backends/cpu/runtime/routines/count_draws.h"
#include "backends/cpu/runtime/routines/fft.h"
#include "backends/cpu/runtime/routines/matrix_product.h"
#include "backends/cpu/runtime/routines/sort.h"
#include "backends/cpu/runtime/routines/sparse_product.h"
#include "backends/cpu/runtime/routines/transpose.h"

namespace hlod::cpu {

namespace {

// JAX's dce_sink only keeps its operands from being removed.
absl::Status GivesNothing(const wire::LibraryCall& call) {
  return call.results().empty() ? absl::OkStatus() : absl::InvalidArgumentError("gives nothing");
}

LoadedStep LoadNothing(const wire::LibraryCall& /*call*/, const CallContext& /*context*/) {
  return Step{[](const Frame&) { return absl::OkStatus(); }};
}

CpuRoutines* NewTable() {
  auto* table = new CpuRoutines{
      {routines::kCountDraws, LoadCountDraws, CheckCountDraws},
      {routines::kFft, CpuRoutines::WithAttributes(LoadFft)},
      {routines::kMatrixProduct, CpuRoutines::WithAttributes(LoadMatrixProduct)},
      {routines::kSort, CpuRoutines::WithAttributes(LoadSort)},
      {routines::kTopK, CpuRoutines::WithAttributes(LoadTopK)},
      {routines::kTranspose, CpuRoutines::WithAttributes(LoadTranspose)},
      {"cpu_csr_sparse_dense_ffi", LoadSparseProduct, CheckSparseProduct},
      {"dce_sink", LoadNothing, GivesNothing},
  };
  lapack::AddSolvers(*table);
  lapack::AddReflections(*table);
  lapack::AddDecompositions(*table);
  return table;
}

}  // namespace

CpuRoutines& Routines() {
  static CpuRoutines* const table = NewTable();
  return *table;
}

}  // namespace hlod::cpu
