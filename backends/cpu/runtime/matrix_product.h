#ifndef HLOD_BACKENDS_CPU_RUNTIME_MATRIX_PRODUCT_H_
#define HLOD_BACKENDS_CPU_RUNTIME_MATRIX_PRODUCT_H_

#include "backends/cpu/runtime/step.h"
#include "protos/cpu_program.pb.h"

namespace hlod::cpu {

// Its pointers are the two operands and the result. In a tile, it does that share of all rows.
struct ProductSizes {
  int64_t batch = 1;
  int64_t rows = 1;
  int64_t depth = 1;
};
ProductSizes SizesOf(const wire::MatrixProduct& product);

LoadedStep LoadMatrixProduct(const wire::Step& step, const StepContext& context);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_MATRIX_PRODUCT_H_
