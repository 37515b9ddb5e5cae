#ifndef HLOD_BACKENDS_CPU_TARGET_DESCRIPTION_H_
#define HLOD_BACKENDS_CPU_TARGET_DESCRIPTION_H_

#include "backends/cpu/runtime/isa.h"
#include "backends/cpu/target/tuning.h"
#include "compiler/target/target_description.h"

namespace hlod::cpu {

TargetDescription Describe(Isa isa, const Tuning& tuning = {});

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_TARGET_DESCRIPTION_H_
