// Lowers HLO to the kernel IR one element at a time: given an instruction and coordinates, it
// builds the value there from its operands' values. Every target shares this; a backend only
// supplies the loops around it.

#ifndef HLOD_COMPILER_KERNEL_LOWERING_H_
#define HLOD_COMPILER_KERNEL_LOWERING_H_

#include <cstdint>
#include <string>
#include <tuple>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/status.h"
#include "compiler/analysis/stage.h"
#include "compiler/hlo/module.h"
#include "compiler/kernel/array.h"

namespace hlod::kernel {

// Lowers the instructions of one computation. Coordinates may lie outside an array, as they do in
// the operand of a pad where the padding is chosen; the value is then unspecified, but harmless.
class Lowering {
 public:
  // The first thing that cannot be lowered is recorded in `status`, and lowering goes on.
  Lowering(IndexAlgebra& algebra, absl::Status& status) : algebra_(algebra), status_(status) {}

  IndexAlgebra& algebra() const { return algebra_; }

  // Says where a parameter is stored, or what an instruction's leaves hold at some coordinates.
  void Bind(const Instruction* parameter, Array array);
  void Bind(const Instruction* instruction, IndexSpan coordinates, Elements values);

  // One element of each of the instruction's leaves, which all have the same sizes.
  Elements AllAt(const Instruction* instruction, IndexSpan coordinates);
  Element At(const Instruction* instruction, IndexSpan coordinates) {
    return AllAt(instruction, coordinates)[0];
  }

  // The result of a computation on scalars, given the leaves of its parameters.
  Elements Apply(const Computation& computation, const Elements& arguments);

  // The parts of a reduce or reduce-window. A simple reducer accumulates without narrowing, and
  // Finish then narrows once. Step takes in the inputs' elements at `coordinates`.
  Elements InitialValues(const Instruction& reduction);
  Elements Merge(const Instruction& reduction, const Elements& a, const Elements& b);
  Elements Step(const Instruction& reduction, const Elements& total, IndexSpan coordinates);
  static Elements Finish(const Instruction& reduction, Elements total);

  // Where a dynamic-slice reads or a dynamic-update-slice writes, after clamping.
  Indices ClampedStarts(const Instruction& instruction);

  // For a gather or scatter: where in the operand the element at `coordinates` of the result or
  // the updates lies, with its window clamped into the operand, and whether no clamping was needed.
  struct Placement {
    Indices coordinates;
    Value in_bounds;
  };
  Placement Place(const Instruction& instruction, IndexSpan coordinates);

 private:
  using FoldStep = absl::FunctionRef<Elements(const Elements& total, IndexSpan position)>;

  Builder& builder() const { return algebra_.builder(); }
  Elements Compute(const Instruction& instruction, IndexSpan at);
  Elements Unsupported(const Instruction& instruction, const std::string& why);

  // lower_movement.cc
  Element Constant(const Instruction& constant, IndexSpan at);
  Element Iota(const Instruction& iota, IndexSpan at);
  Element BitcastConvert(const Instruction& instruction, IndexSpan at);
  Value StoredAt(const Instruction* instruction, IndexSpan at);
  Indices OperandCoordinates(const Instruction& view, IndexSpan at);
  Element Concatenate(const Instruction& joined, IndexSpan at);
  Element Pad(const Instruction& pad, IndexSpan at);
  Element DynamicUpdateSlice(const Instruction& instruction, IndexSpan at);
  Index Undilate(const Index& padded, int64_t dilation, int64_t size, Value& is_real);

  // lower_control.cc
  Elements Conditional(const Instruction& conditional);
  Elements While(const Instruction& loop);

  // lower_reductions.cc
  Elements Fold(DimSpan sizes, IndexSpan at, Elements total, bool sums_floats, FoldStep step);
  Elements Reduce(const Instruction& reduce, IndexSpan at);
  Elements ReduceWindow(const Instruction& instruction, IndexSpan at);
  Element Convolution(const Instruction& convolution, IndexSpan at);

  IndexAlgebra& algebra_;
  absl::Status& status_;

  int lanes_ = 1;  // Of the arguments, inside Apply.
  Value active_;   // Inside a branch or loop: the lanes that have come this way.
  int depth_ = 0;
  absl::flat_hash_map<const Instruction*, Array> arrays_;
  absl::flat_hash_map<std::pair<const Instruction*, Indices>, Elements> known_;
};

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_KERNEL_LOWERING_H_
