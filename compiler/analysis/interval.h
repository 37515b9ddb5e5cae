// What is known of one element, and what elementwise operations make of that.

#ifndef HLOD_COMPILER_ANALYSIS_INTERVAL_H_
#define HLOD_COMPILER_ANALYSIS_INTERVAL_H_

#include <limits>
#include <optional>

#include "absl/types/span.h"
#include "compiler/hlo/element.h"
#include "compiler/hlo/module.h"

namespace hlod {

struct Interval {
  // Holds every value of every real type exactly.
  using Number = long double;
  static_assert(std::numeric_limits<Number>::digits >= 64);

  static Interval Any(ElementType type);
  static Interval Exactly(ElementType type, ElementBits value);

  // The results of arithmetic that are exactly within these bounds before they are rounded to the
  // type or wrap around in it.
  static Interval Between(ElementType type, Number lower, Number upper, bool may_be_nan = false);

  // Both ends are included. They say nothing of a NaN or a complex number.
  Number lower = 0;
  Number upper = 0;
  bool may_be_nan = false;
  std::optional<ElementBits> value;  // If it cannot vary.
};

// The least interval that holds both.
Interval Hull(const Interval& a, const Interval& b);

// The result of an elementwise instruction, as the interpreter would compute it.
Interval ApplyToIntervals(const Instruction& instruction, absl::Span<const Interval> operands);

// A bound as an element of the type that it was found for.
ElementBits BoundAsElement(ElementType type, Interval::Number bound);

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_INTERVAL_H_
