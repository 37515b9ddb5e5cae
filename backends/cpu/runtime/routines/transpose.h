#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_TRANSPOSE_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_TRANSPOSE_H_

#include "backends/cpu/runtime/routines/table.h"
#include "protos/routines.pb.h"

namespace hlod::cpu {

LoadedStep LoadTranspose(const wire::Transpose& transpose, const CallContext& context);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_TRANSPOSE_H_
