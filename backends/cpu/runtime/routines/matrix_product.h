#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_MATRIX_PRODUCT_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_MATRIX_PRODUCT_H_

#include "backends/cpu/runtime/routines/table.h"
#include "protos/routines.pb.h"

namespace hlod::cpu {

struct ProductSizes {
  int64_t batch = 1;
  int64_t rows = 1;
  int64_t depth = 1;
};
ProductSizes SizesOf(const wire::MatrixProduct& product);

// Its pointers are the two operands and the result. In a tile, it does that share of all rows.
LoadedStep LoadMatrixProduct(const wire::MatrixProduct& product, const CallContext& context);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_MATRIX_PRODUCT_H_
