// Between the interpreter's values and a run's buffers.

#ifndef HLOD_BACKENDS_INTERPRETER_FEEDS_H_
#define HLOD_BACKENDS_INTERPRETER_FEEDS_H_

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "backends/executable.h"
#include "compiler/hlo/module.h"

namespace hlod::interpreter {

// Copies a value from the first of `leaves`, and removes those.
Literal TakeValue(const Shape& shape, absl::Span<const void* const>& leaves);

// Carries out an infeed or an outfeed.
absl::StatusOr<Literal> Feed(const Instruction& feed, absl::Span<const Literal> operands,
                             HostFeeds* feeds);

}  // namespace hlod::interpreter

#endif  // HLOD_BACKENDS_INTERPRETER_FEEDS_H_
