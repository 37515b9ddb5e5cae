// Which arrays flow where. A value is an array (or a token) as one instruction defines it; tuples,
// reshapes and the state that a loop passes through only forward values.

#ifndef HLOD_COMPILER_ANALYSIS_DATAFLOW_H_
#define HLOD_COMPILER_ANALYSIS_DATAFLOW_H_

#include <cstdint>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "absl/types/span.h"
#include "compiler/analysis/instruction_table.h"
#include "compiler/hlo/module.h"

namespace hlod {

using ValueId = int32_t;
inline constexpr ValueId kNoValue = -1;

struct ValueInfo {
  const Instruction* instruction;
  int64_t leaf;
  ElementType type;
  int64_t bytes;
};

// A result that is written in the buffer of an operand.
struct Overwrite {
  ValueId result;
  ValueId source;
};

// Covers the entry, its loops, branches and calls, and the insides of tiled fusions. Each of those
// computations must have one caller. It answers for an instruction until its computation changes.
class Dataflow {
 public:
  explicit Dataflow(const Module& module);

  // Callees first.
  const std::vector<Computation*>& computations() const { return computations_; }

  int32_t value_count() const { return static_cast<int32_t>(values_.size()); }
  const ValueInfo& value(ValueId id) const { return values_[id]; }

  // One for each leaf of the instruction's shape.
  absl::Span<const ValueId> ValuesOf(const Instruction* instruction) const;
  bool Defines(const Instruction* instruction, ValueId id) const {
    return values_[id].instruction == instruction;
  }

  // The leaves of all operands in order, or nothing if the instruction only forwards them.
  std::vector<ValueId> ReadsOf(const Instruction* instruction) const;

  // What is written in place by an update, a loop, a custom call with aliases, or a conditional
  // whose branch updates its operand, or gives back state unchanged.
  std::vector<Overwrite> OverwritesOf(const Instruction* instruction) const;

  // The value that a chain of overwrites leading to `id` starts from.
  ValueId OriginOf(ValueId id) const { return origins_[id]; }

  // The caller's value that a computation's parameter leaf receives, or kNoValue in the entry.
  ValueId ArgumentFor(ValueId parameter) const { return arguments_[parameter]; }

 private:
  void NoteChangingState(const Module& module, const Computation& computation);
  void Add(const Instruction* instruction);
  void BindArguments(const Instruction* caller);
  std::vector<ValueId> SourcesOf(const Instruction* instruction) const;
  std::vector<ValueId> SourcesOfConditional(const Instruction* conditional) const;

  std::vector<Computation*> computations_;
  std::vector<ValueInfo> values_;
  std::vector<ValueId> sources_;  // What each value overwrites.
  std::vector<ValueId> origins_;
  std::vector<ValueId> arguments_;
  std::vector<ValueId> leaves_;
  InstructionTable<size_t> first_leaves_;
  absl::flat_hash_set<std::pair<const Instruction*, int64_t>> changing_state_;  // With a leaf.
};

// Whether the instruction does nothing at run time but pass on its operands' values.
bool OnlyForwards(const Instruction& instruction);

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_DATAFLOW_H_
