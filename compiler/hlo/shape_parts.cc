#include "compiler/hlo/shape_parts.h"

#include <algorithm>

namespace hlod {
namespace {

void Descend(ShapePart& part, int64_t index) {
  part.first_leaf += part.shape->first_leaf_of(index);
  part.shape = &part.shape->element(index);
  part.path.push_back(index);
}

}  // namespace

std::optional<ShapePart> PartAt(const Shape& whole, DimSpan path) {
  ShapePart part{&whole};
  for (int64_t index : path) {
    if (index < 0 || index >= std::ssize(part.shape->elements())) return std::nullopt;
    Descend(part, index);
  }
  return part;
}

ShapePart LeafNumbered(const Shape& whole, int64_t leaf) {
  ShapePart part{&whole};
  while (part.shape->is_tuple()) {
    const absl::Span<const Shape> elements = part.shape->elements();
    const auto* after = std::partition_point(elements.begin(), elements.end(), [&](const Shape& e) {
      return part.first_leaf + part.shape->first_leaf_of(&e - elements.data()) <= leaf;
    });
    Descend(part, after - elements.begin() - 1);
  }
  return part;
}

}  // namespace hlod
