#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_TABLE_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_TABLE_H_

#include <memory>
#include <utility>
#include <vector>

#include "backends/cpu/runtime/frame.h"
#include "backends/cpu/runtime/isa.h"
#include "backends/cpu/runtime/routines/kept_operands.h"
#include "backends/program/runtime/routine_table.h"

namespace hlod::cpu {

// What a routine loads a call with.
struct CallContext {
  Pointers pointers;                    // Operands, then results.
  std::vector<KernelFunction> kernels;  // Those that the call names.
  Isa isa;
  bool use_cache = true;  // Whether it may share tables with other programs.
  const KeptOperands* kept = nullptr;
  KeptSlots kept_slots;
};

using CpuRoutines = RoutineTable<const Frame, CallContext>;

// The step of an object that has `Run(const Frame&) const`.
template <typename Call>
Step StepOf(Call call, int64_t workspace_bytes = 0) {
  return {[shared = std::make_shared<const Call>(std::move(call))](const Frame& frame) {
            return shared->Run(frame);
          },
          workspace_bytes};
}

// The table of this process.
CpuRoutines& Routines();

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_TABLE_H_
