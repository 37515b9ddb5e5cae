#ifndef HLOD_COMPILER_ANALYSIS_CALL_GRAPH_H_
#define HLOD_COMPILER_ANALYSIS_CALL_GRAPH_H_

#include <vector>

#include "absl/container/flat_hash_set.h"
#include "compiler/hlo/module.h"

namespace hlod {

inline bool IsControlFlow(const Instruction& instruction) {
  return instruction.opcode == Opcode::kWhile || instruction.opcode == Opcode::kConditional ||
         instruction.opcode == Opcode::kCall;
}

// The entry and what it reaches through loops, branches and calls, callees first. These are the
// computations whose values get buffers; all others run inside a kernel.
std::vector<Computation*> ControlComputations(const Module& module);

// Knows which instructions have a side effect, their own or a callee's.
class SideEffects {
 public:
  explicit SideEffects(const Module& module);

  bool Has(const Instruction& instruction) const;
  bool Has(const Computation& computation) const { return computations_.contains(&computation); }

 private:
  absl::flat_hash_set<const Computation*> computations_;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_CALL_GRAPH_H_
