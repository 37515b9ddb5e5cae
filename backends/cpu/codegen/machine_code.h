#ifndef HLOD_BACKENDS_CPU_CODEGEN_MACHINE_CODE_H_
#define HLOD_BACKENDS_CPU_CODEGEN_MACHINE_CODE_H_

#include "backends/cpu/runtime/isa.h"
#include "backends/cpu/target/tuning.h"
#include "backends/llvm/kernel_set.h"

namespace hlod::cpu {

// From the kernel IR to x86-64 code. A kernel's image is as LinkImage gives it.
CodeGenerator GeneratorFor(Isa isa, const Tuning& tuning = {});

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_MACHINE_CODE_H_
