#ifndef HLOD_BACKENDS_INTERPRETER_FEEDS_H_
#define HLOD_BACKENDS_INTERPRETER_FEEDS_H_

#include "absl/container/flat_hash_set.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "backends/executable.h"
#include "compiler/hlo/literal.h"
#include "compiler/hlo/module.h"

namespace hlod::interpreter {

// Copies a value of `shape` from the buffers at the front of `leaves`, and drops those.
Literal TakeValue(const Shape& shape, absl::Span<const void* const>& leaves);

// The reference interpreter is a pure function. This runs infeed, outfeed and the control flow
// around them, and leaves all else to it.
class FeedingInterpreter {
 public:
  explicit FeedingInterpreter(const Module& module);

  absl::StatusOr<Literal> Interpret(const Computation& computation,
                                    absl::Span<const Literal> arguments,
                                    const RunOptions& options) const;

 private:
  bool Feeds(const Instruction& instruction) const;
  absl::StatusOr<Literal> Evaluate(const Instruction& instruction,
                                   absl::Span<const Literal> operands,
                                   const RunOptions& options) const;

  absl::flat_hash_set<const Computation*> feeding_;  // Those that reach an infeed or an outfeed.
};

}  // namespace hlod::interpreter

#endif  // HLOD_BACKENDS_INTERPRETER_FEEDS_H_
