// What is known of a whole value, and what one operation on arrays makes of that.

#ifndef HLOD_COMPILER_ANALYSIS_VALUE_FACTS_H_
#define HLOD_COMPILER_ANALYSIS_VALUE_FACTS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "absl/types/span.h"
#include "compiler/analysis/interval.h"
#include "compiler/hlo/module.h"

namespace hlod {

struct ValueFacts;
using Facts = std::shared_ptr<const ValueFacts>;  // Null if nothing is known.

struct ValueFacts {
  // An array. At most one of `constant` and `elements` is set, and only if elements differ.
  Interval all;
  std::optional<Literal> constant;
  std::vector<Interval> elements;
  std::vector<Interval> sizes;  // One for each dimension, if any is dynamic and something is known.

  std::vector<Facts> parts;  // A tuple.
};

// How much work an analysis may still do on single elements. With none, it knows of each array only
// what holds for all of its elements.
class ElementBudget {
 public:
  explicit ElementBudget(int64_t elements) : left_(elements) {}

  bool Spend(double elements) {
    if (elements > static_cast<double>(left_) || left_ == 0) return false;
    left_ -= static_cast<int64_t>(elements);
    return true;
  }

 private:
  int64_t left_;
};

Facts UniformFacts(const Interval& all);
Facts TupleFacts(std::vector<Facts> parts);
Facts ConstantFacts(const Literal& literal, ElementBudget& budget);

inline Facts PartOf(const Facts& tuple, int64_t index) {
  return tuple == nullptr ? nullptr : tuple->parts[index];
}
inline Interval RangeOf(const Facts& array, ElementType type) {
  return array == nullptr ? Interval::Any(type) : array->all;
}
inline bool DiffersByElement(const Facts& array) {
  return array != nullptr && (array->constant || !array->elements.empty());
}
Interval ElementOf(const Facts& array, ElementType type, int64_t position);

// What holds of a value that is one or the other.
Facts Either(const Shape& shape, const Facts& a, const Facts& b, ElementBudget& budget);

// The facts of an instruction that takes arrays, and is not control flow.
Facts ApplyToFacts(const Instruction& instruction, absl::Span<const Facts> operands,
                   ElementBudget& budget);

}  // namespace hlod

#endif  // HLOD_COMPILER_ANALYSIS_VALUE_FACTS_H_
