// The one way in which passes change a computation: a single walk in order that writes a new list.

#ifndef HLOD_COMPILER_REWRITE_REWRITE_H_
#define HLOD_COMPILER_REWRITE_REWRITE_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/hlo/module.h"
#include "compiler/rewrite/builder.h"

namespace hlod {

class Rewriter;

// Gets an instruction whose operands have been rewritten already, and which is not in the new list
// yet: its id is still the old one, while its operands' ids are new. Returns what replaces it, or
// null to keep it. What the rule builds comes before the instruction, and is pinned if that is.
using Rule = absl::FunctionRef<Instruction*(Instruction& instruction, Rewriter& builder)>;

enum class Revisit : bool { kNo, kYes };  // Whether a rule also sees what it builds, with id -1.

class Rewriter final : public Builder {
 public:
  // How often the value was used before the rewrite, the root counting once; 0 if it is new.
  // Uses that the rewrite has removed still count.
  int64_t UseCount(const Instruction* value) const { return uses_[value->id]; }

  // What became of the instruction that had this id. It must have been visited.
  Instruction* ValueOf(int32_t old_id) const { return values_[old_id]; }

 private:
  friend bool Rewrite(Computation& computation, Rule rule, Revisit revisit);

  Rewriter(Computation& computation, Rule rule, Revisit revisit)
      : Builder(computation), rule_(rule), revisit_(revisit) {}

  bool Run();
  Instruction* Append(std::unique_ptr<Instruction> instruction) override;
  Instruction* Keep(std::unique_ptr<Instruction> instruction);

  Rule rule_;
  Revisit revisit_;
  int depth_ = 0;
  std::vector<int64_t> uses_;
  std::vector<Instruction*> values_;
};

// Applies `rule` to each instruction, and returns whether it replaced any. Instructions that a
// replacement leaves unused stay until RemoveDeadInstructions.
bool Rewrite(Computation& computation, Rule rule, Revisit revisit = Revisit::kNo);

// The same for each computation that the entry reaches, callees first.
bool Rewrite(Module& module, Rule rule, Revisit revisit = Revisit::kNo);

// Applies `rule` to the instructions of one opcode. It costs next to nothing where there are none.
bool RewriteEach(Computation& computation, Opcode opcode, Rule rule);
bool RewriteEach(Module& module, Opcode opcode, Rule rule);

// Puts the instructions in the given order, which must respect their operands, and drops the rest.
void Reorder(Computation& computation, absl::Span<Instruction* const> order);

}  // namespace hlod

#endif  // HLOD_COMPILER_REWRITE_REWRITE_H_
