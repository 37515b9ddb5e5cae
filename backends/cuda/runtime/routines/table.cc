#include "backends/cuda/runtime/routines/table.h"

namespace hlod::cuda {

CudaRoutines& Routines() {
  static auto* const table = new CudaRoutines{
      {routines::kConvolution, CudaRoutines::WithAttributes(LoadConvolution)},
      {routines::kFft, CudaRoutines::WithAttributes(LoadFft)},
      {routines::kMatrixProduct, CudaRoutines::WithAttributes(LoadMatrixProduct)},
  };
  return *table;
}

}  // namespace hlod::cuda
