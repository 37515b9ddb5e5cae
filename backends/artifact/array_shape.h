#ifndef HLOD_BACKENDS_ARTIFACT_ARRAY_SHAPE_H_
#define HLOD_BACKENDS_ARTIFACT_ARRAY_SHAPE_H_

#include <vector>

#include "absl/status/statusor.h"
#include "compiler/hlo/shape.h"
#include "protos/artifact.pb.h"

namespace hlod {

// `shape` is an array or a token.
v1::ArrayShape ExportArrayShape(const Shape& shape);

// These accept untrusted messages. The byte size of a shape that they return does not overflow.
absl::StatusOr<Shape> ImportArrayShape(const v1::ArrayShape& proto);
absl::StatusOr<std::vector<Shape>> ImportArrayShapes(
    const google::protobuf::RepeatedPtrField<v1::ArrayShape>& protos);

}  // namespace hlod

#endif  // HLOD_BACKENDS_ARTIFACT_ARRAY_SHAPE_H_
