// XLA names a part of a tuple by the path of indices that leads to it; hlod numbers the leaves.

#ifndef HLOD_COMPILER_HLO_SHAPE_PARTS_H_
#define HLOD_COMPILER_HLO_SHAPE_PARTS_H_

#include <cstdint>
#include <optional>

#include "compiler/hlo/shape.h"

namespace hlod {

struct ShapePart {
  const Shape* shape;
  int64_t first_leaf = 0;
  Dims path;
};

// Nothing if the path leads nowhere.
std::optional<ShapePart> PartAt(const Shape& whole, DimSpan path);

ShapePart LeafNumbered(const Shape& whole, int64_t leaf);

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_SHAPE_PARTS_H_
