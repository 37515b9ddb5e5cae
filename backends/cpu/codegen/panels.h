// A sum down the columns of a large matrix. With its totals in registers, a loop would take a few
// cache lines from each row and jump on, which memory serves at less than half its speed. So the
// totals of a wide panel of columns lie on the stack, and the panel is read a few rows at a time:
//
//   for each block of rows             +-----+-----+-----+
//     for each vector of the panel     |  1  |  2  |  3  |  one block
//       for each row of the block      +-----+-----+-----+
//                                      |  4  |  5  | ...

#ifndef HLOD_BACKENDS_CPU_CODEGEN_PANELS_H_
#define HLOD_BACKENDS_CPU_CODEGEN_PANELS_H_

#include <cstdint>

#include "backends/cpu/codegen/nest.h"
#include "backends/cpu/target/tuning.h"

namespace hlod::cpu {

// Takes the plan of `sums` reductions side by side, whose vector axis is the last, and cuts that
// into panels and the last serial axis into blocks. Leaves a plan alone whose sizes do not suit.
void CutIntoPanels(LoopPlan& plan, int64_t sums, const Tuning& tuning);

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_CODEGEN_PANELS_H_
