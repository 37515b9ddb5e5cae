// Finds the places where a module may compute one value twice: a loop's test and its copy in the
// body, a step before a loop and the same step inside, or both sides of an `opt-barrier`. Such
// instructions are twins.
//
// This is value numbering that errs towards "may be equal". A loop's state is put in one class with
// its first and its next value, and likewise for branches and barriers. Two equal operations on the
// same classes are then in one class too. Different arguments of the module are different values.

#ifndef HLOD_COMPILER_ANALYSIS_CONGRUENCE_H_
#define HLOD_COMPILER_ANALYSIS_CONGRUENCE_H_

#include <cstdint>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "compiler/analysis/instruction_table.h"
#include "compiler/hlo/module.h"

namespace hlod {

class Congruence {
 public:
  // A value that one computation holds. Instructions that `cse` will merge share a node, and tuples
  // only pass nodes on.
  struct Node {
    // The first instruction that computes it. Null for what comes from elsewhere, such as a
    // parameter, and for one leaf of an operation with several.
    const Instruction* operation = nullptr;
    int64_t leaf = -1;
    absl::InlinedVector<int32_t, 2> operands;

    int32_t uses = 0;  // By other nodes, and by loops, branches, barriers and results.
    const Instruction* last_user = nullptr;  // Null if that was not an operation.
    bool is_constant = false;  // Every element is one number, which `simplify` will work out.
    int32_t class_number = 0;  // That of one node of its class.

    // The first node with the same operation on the same classes, which may be this one. A class
    // can hold several operations, such as the first and the next value of a loop's state.
    int32_t first_twin = 0;
  };

  // Covers the ControlComputations. It takes O(n log n) steps.
  explicit Congruence(const Module& module);

  const std::vector<Node>& nodes() const { return nodes_; }

  // Of an operation, or of anything else that gives an array.
  int32_t NodeOf(const Instruction* instruction) const { return places_[instruction].node; }

 private:
  friend class CongruenceBuilder;

  struct Place {
    int32_t node = -1;
    int64_t first_leaf = 0;
  };

  explicit Congruence(const std::vector<Computation*>& computations);

  std::vector<Node> nodes_;
  InstructionTable<Place> places_;
};

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_CONGRUENCE_H_
