// The plain statement of what each operation means: it folds constants, and is the oracle for
// generated code. Both functions require verified HLO.

#ifndef HLOD_COMPILER_INTERPRETER_INTERPRETER_H_
#define HLOD_COMPILER_INTERPRETER_INTERPRETER_H_

#include <functional>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/base/cancellation.h"
#include "compiler/hlo/literal.h"
#include "compiler/hlo/module.h"

namespace hlod {

// Gives the value of an infeed, an outfeed or a library call, given those of its operands.
using Outside =
    std::function<absl::StatusOr<Literal>(const Instruction&, absl::Span<const Literal>)>;

// Returns the value of `computation` for one argument per parameter.
absl::StatusOr<Literal> Interpret(const Computation& computation,
                                  absl::Span<const Literal> arguments,
                                  const CancelFlag* cancel = nullptr,
                                  const Outside& outside = nullptr);

// Returns the value of one instruction, other than a parameter, given those of its operands.
absl::StatusOr<Literal> InterpretInstruction(const Instruction& instruction,
                                             absl::Span<const Literal> operands,
                                             const CancelFlag* cancel = nullptr,
                                             const Outside& outside = nullptr);

}  // namespace hlod

#endif  // HLOD_COMPILER_INTERPRETER_INTERPRETER_H_
