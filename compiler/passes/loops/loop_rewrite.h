// The one way in which passes change a loop's state.
//
// A loop is flat if its state is a tuple of arrays and tokens, only get-tuple-element reads the
// parameters, and the body's root is a tuple instruction.

#ifndef HLOD_COMPILER_PASSES_LOOPS_LOOP_REWRITE_H_
#define HLOD_COMPILER_PASSES_LOOPS_LOOP_REWRITE_H_

#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/types/span.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/hlo/module.h"
#include "compiler/rewrite/builder.h"

namespace hlod {

// A flat loop that is being changed. It is changed in place, so no old loop is ever left behind to
// repeat its side effects.
class Loop {
 public:
  static constexpr int64_t kDropped = -1;

  // Flattens `loop`, which `outside` is about to add, and which alone calls its computations.
  Loop(Instruction& loop, Builder& outside, const SideEffects& effects);

  // The `while` with its present state. Its operand is a tuple instruction.
  const Instruction& instruction() const { return loop_; }
  Computation& body() const { return *loop_.called[0]; }
  Computation& condition() const { return *loop_.called[1]; }
  Builder& outside() const { return outside_; }  // Adds instructions before the loop.
  const SideEffects& effects() const { return effects_; }

  int64_t size() const { return loop_.operand(0)->operand_count(); }
  Instruction* initial(int64_t element) const { return loop_.operand(0)->operand(element); }
  Instruction* next(int64_t element) const { return body().root()->operand(element); }

  // Whether anything after the loop reads the element's last value.
  bool IsReadAfter(int64_t element) const { return read_after_[element]; }

  // Appends arrays from outside to the state, as elements that the body passes through. Returns the
  // body's reading of each.
  Instruction::List Widen(absl::Span<Instruction* const> values);

  // Gives each element its first and its next value. Any new elements come last.
  void SetState(absl::Span<Instruction* const> initial, absl::Span<Instruction* const> next);

  // What reads the element after the loop gets what `make` builds, outside, from the last state.
  // The loop cannot be narrowed or removed afterwards.
  using MakeValue = std::function<Instruction*(Instruction* last_state)>;
  void SetLastValue(int64_t element, MakeValue make) { last_values_[element] = std::move(make); }

  // Element i stays if stand_ins[i] is i. Otherwise that names an element that stays and always
  // equals it, or is kDropped: then only other dropped elements may depend on it, and its last
  // value is taken to be its first.
  void Narrow(absl::Span<const int64_t> stand_ins);

  // Puts the body in the loop's place if it makes one trip, and else the condition's side effects.
  // For one trip, the condition must have none. The loop cannot be changed further.
  void Remove(bool makes_one_trip);

 private:
  friend class LoopRewriter;

  void Flatten();

  // Returns what stands for the value of the original loop, or null if that can stay.
  Instruction* Finish();

  Instruction& loop_;
  Builder& outside_;
  const SideEffects& effects_;
  const Shape original_shape_;
  std::vector<bool> read_after_;
  absl::flat_hash_map<int64_t, MakeValue> last_values_;
  bool changed_ = false;
  bool removed_ = false;

  // Where each leaf of the original state is now: an element, or if that is kDropped a value.
  std::vector<int64_t> result_elements_;
  std::vector<Instruction*> result_values_;
};

enum class LoopOrder : bool { kInnerFirst, kOuterFirst };

// Flattens each loop and applies `rule`, which returns whether it changed the loop. What reads a
// passed-through element after the loop gets its first value instead. Loops whose computations have
// other callers are left alone; InlineCalls leaves none. Returns whether the module changed.
bool RewriteLoops(Module& module, LoopOrder order, absl::FunctionRef<bool(Loop&)> rule);

// The same, inner loops first, for a rule that needs an instruction with `opcode`. A module without
// one is spared the flattening.
bool RewriteLoopsIfAny(Opcode opcode, Module& module, absl::FunctionRef<bool(Loop&)> rule);

// Replaces each get-tuple-element of a tuple instruction with that operand, and removes dead code.
void ForwardTupleElements(Computation& computation, const SideEffects& effects);

}  // namespace hlod

#endif  // HLOD_COMPILER_PASSES_LOOPS_LOOP_REWRITE_H_
