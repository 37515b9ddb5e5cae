#include "backends/artifact/tensor.h"

#include "absl/strings/str_cat.h"
#include "backends/artifact/array_shape.h"
#include "compiler/base/status_macros.h"

namespace hlod {

v1::Tensor ExportTensor(const Literal& value) {
  v1::Tensor tensor;
  *tensor.mutable_shape() = ExportArrayShape(value.shape());
  tensor.set_data(value.bytes());
  return tensor;
}

absl::StatusOr<Shape> ShapeOfTensor(const v1::Tensor& tensor) {
  HLOD_ASSIGN_OR_RETURN(Shape shape, ImportArrayShape(tensor.shape()));
  if (tensor.data().size() == shape.byte_size()) return shape;
  return absl::InvalidArgumentError(absl::StrCat("an array of ", shape.ToString(), " takes ",
                                                 shape.byte_size(), " bytes, and got ",
                                                 tensor.data().size()));
}

absl::StatusOr<Literal> ImportTensor(const v1::Tensor& tensor) {
  HLOD_ASSIGN_OR_RETURN(const Shape shape, ShapeOfTensor(tensor));
  return tensor.data().empty() ? Literal(shape) : Literal(shape, tensor.data());
}

}  // namespace hlod
