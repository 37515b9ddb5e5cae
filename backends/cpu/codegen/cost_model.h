#ifndef HLOD_BACKENDS_CPU_CODEGEN_COST_MODEL_H_
#define HLOD_BACKENDS_CPU_CODEGEN_COST_MODEL_H_

#include <cstdint>

#include "compiler/kernel/builder.h"

namespace hlod::cpu {

struct KernelCost {
  double cycles = 0;      // For all tasks, on one core, with the data in cache.
  int64_t nodes = 0;      // In the code.
  int64_t hot_nodes = 0;  // In the block that takes longest.
  int widest_bytes = 1;   // Of the values that are not indices.
};

// How many registers hold the whole buffer of a gather, if permuting those beats loading each lane.
// Otherwise 0.
int RegistersOfTable(const kernel::Kernel& kernel, const kernel::Node& node, int vector_bytes);

// Rough enough to be the same for every x86 core, and good enough to rank two loop orders.
KernelCost EstimateCost(const kernel::Kernel& kernel, const kernel::Traits& traits);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_COST_MODEL_H_
