#include "backends/cpu/runtime/routines/table.h"

#include "backends/cpu/runtime/routines/count_draws.h"
#include "backends/cpu/runtime/routines/fft.h"
#include "backends/cpu/runtime/routines/matrix_product.h"
#include "backends/cpu/runtime/routines/sort.h"

namespace hlod::cpu {

CpuRoutines& Routines() {
  static auto* const table = new CpuRoutines{
      {routines::kCountDraws, LoadCountDraws, CheckCountDraws},
      {routines::kFft, CpuRoutines::WithAttributes(LoadFft)},
      {routines::kMatrixProduct, CpuRoutines::WithAttributes(LoadMatrixProduct)},
      {routines::kSort, CpuRoutines::WithAttributes(LoadSort)},
      {routines::kTopK, CpuRoutines::WithAttributes(LoadTopK)},
  };
  return *table;
}

}  // namespace hlod::cpu
