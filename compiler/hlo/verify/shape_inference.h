#ifndef HLOD_COMPILER_HLO_VERIFY_SHAPE_INFERENCE_H_
#define HLOD_COMPILER_HLO_VERIFY_SHAPE_INFERENCE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "compiler/hlo/module.h"

namespace hlod {

struct Signature {
  std::vector<Shape> parameters;
  Shape result;
};

// Returns the shape that `instruction` must have, or why it can have none. What the operands leave
// open, such as the type of a convert or the sizes of a reshape, is taken from its declared shape.
//
// `callees` has the signature of each called computation. The declared shape and those of the
// operands must be within bounds (see shape_bounds.h); attributes and counts are not trusted.
absl::StatusOr<Shape> InferShape(const Instruction& instruction,
                                 absl::Span<const Signature* const> callees);

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_VERIFY_SHAPE_INFERENCE_H_
