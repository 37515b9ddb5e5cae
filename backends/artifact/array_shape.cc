#include "backends/artifact/array_shape.h"

#include <algorithm>
#include <cstdint>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "compiler/base/status_macros.h"

namespace hlod {

v1::ArrayShape ExportArrayShape(const Shape& shape) {
  v1::ArrayShape proto;
  proto.set_element_type(NameOf(shape.type()));
  proto.mutable_dimensions()->Assign(shape.dims().begin(), shape.dims().end());
  for (int64_t dim = 0; dim < shape.rank(); ++dim) {
    if (shape.is_dynamic(dim)) proto.add_dynamic_dimensions(dim);
  }
  return proto;
}

absl::StatusOr<Shape> ImportArrayShape(const v1::ArrayShape& proto) {
  const auto invalid = [&](std::string_view cause) {
    return absl::InvalidArgumentError(absl::StrCat("the shape ", proto.element_type(), "[",
                                                   absl::StrJoin(proto.dimensions(), ","), "] ",
                                                   cause));
  };
  const std::optional<ElementType> type = ElementTypeNamed(proto.element_type());
  if (!type || *type == ElementType::kTuple) return invalid("has an unknown element type");
  if (proto.dimensions_size() > (*type == ElementType::kToken ? 0 : Shape::kMaxRank)) {
    return invalid("has too many dimensions");
  }
  int64_t bytes = ByteWidth(*type);
  for (const int64_t size : proto.dimensions()) {
    if (size < 0) return invalid("has a negative size");
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes)) {
      return invalid("is too large");
    }
  }
  Shape shape(*type, proto.dimensions());
  for (const uint32_t dim : proto.dynamic_dimensions()) {
    if (dim >= shape.rank()) return invalid("lacks a dimension that is said to be dynamic");
    shape.set_dynamic(dim, true);
  }
  return shape;
}

absl::StatusOr<std::vector<Shape>> ImportArrayShapes(
    const google::protobuf::RepeatedPtrField<v1::ArrayShape>& protos) {
  std::vector<Shape> shapes;
  shapes.reserve(protos.size());
  for (const v1::ArrayShape& proto : protos) {
    HLOD_ASSIGN_OR_RETURN(shapes.emplace_back(), ImportArrayShape(proto));
  }
  return shapes;
}

}  // namespace hlod
