// A dynamic-update-slice or a scatter of one array, seen as a place to read and to write.

#ifndef HLOD_COMPILER_REWRITE_UPDATE_H_
#define HLOD_COMPILER_REWRITE_UPDATE_H_

#include <cstdint>
#include <optional>

#include "compiler/hlo/module.h"
#include "compiler/rewrite/builder.h"

namespace hlod {

class Update {
 public:
  static std::optional<Update> Of(const Instruction* instruction);

  const Instruction& instruction() const { return *instruction_; }
  Instruction* destination() const { return instruction_->operand(0); }
  Instruction* values() const { return instruction_->operand(is_scatter() ? 2 : 1); }

  // Whether each new value takes the place of the old one, and whether it is added to it.
  bool replaces() const;
  bool adds() const;

  // Whether two of the values may have the same place.
  bool may_overlap() const;

  // Each of these takes an array with the sizes of the destination. Where a scatter drops a window,
  // Read gives other elements, and Write and Add drop it too.
  Instruction* Read(Instruction* array, Builder& b) const;
  Instruction* Write(Instruction* array, Instruction* values, Module& module, Builder& b) const;
  Instruction* Add(Instruction* array, Instruction* values, Module& module, Builder& b) const;

  // What the update writes over `old`, which Read gave. It must not overlap.
  Instruction* Combine(Instruction* old, Builder& b) const;

  // Of the part of the destination that one window covers.
  Dims WindowSizes() const;

  // A dynamic-update-slice for a scatter of one window that replaces, and lies in bounds.
  Instruction* AsSlice(Builder& b) const;

 private:
  explicit Update(const Instruction* instruction) : instruction_(instruction) {}

  bool is_scatter() const { return instruction_->opcode == Opcode::kScatter; }
  Builder::Operands starts() const { return Builder::Operands(instruction_->operands).subspan(2); }
  Instruction* Scatter(Instruction* array, Instruction* values, Computation* combiner,
                       Builder& b) const;

  const Instruction* instruction_;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_REWRITE_UPDATE_H_
