#ifndef HLOD_BACKENDS_INTERPRETER_LIBRARY_CALL_H_
#define HLOD_BACKENDS_INTERPRETER_LIBRARY_CALL_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/base/cancellation.h"
#include "compiler/hlo/module.h"

namespace hlod::interpreter {

// Carries out a custom call, whose arrays have been laid out, with the CPU's routine.
absl::StatusOr<Literal> CallLibrary(const Instruction& call, absl::Span<const Literal> operands,
                                    const CancelFlag* cancel);

}  // namespace hlod::interpreter

#endif  // HLOD_BACKENDS_INTERPRETER_LIBRARY_CALL_H_
