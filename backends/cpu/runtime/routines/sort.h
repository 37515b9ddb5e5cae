#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_SORT_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_SORT_H_

#include "backends/cpu/runtime/routines/table.h"
#include "protos/routines.pb.h"

namespace hlod::cpu {

LoadedStep LoadSort(const wire::Sort& sort, const CallContext& context);
LoadedStep LoadTopK(const wire::TopK& top_k, const CallContext& context);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_SORT_H_
