#ifndef HLOD_BACKENDS_CPU_RUNTIME_SORT_H_
#define HLOD_BACKENDS_CPU_RUNTIME_SORT_H_

#include "backends/cpu/runtime/step.h"
#include "protos/cpu_program.pb.h"

namespace hlod::cpu {

LoadedStep LoadSort(const wire::Sort& sort, const StepContext& context);
LoadedStep LoadTopK(const wire::TopK& top_k, const StepContext& context);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_SORT_H_
