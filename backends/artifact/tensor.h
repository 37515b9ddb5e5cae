#ifndef HLOD_BACKENDS_ARTIFACT_TENSOR_H_
#define HLOD_BACKENDS_ARTIFACT_TENSOR_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/literal.h"
#include "protos/service.pb.h"

namespace hlod {

// `value` is an array or a token.
v1::Tensor ExportTensor(const Literal& value);

// These accept untrusted messages, and check the length of the data.
absl::StatusOr<Shape> ShapeOfTensor(const v1::Tensor& tensor);
absl::StatusOr<Literal> ImportTensor(const v1::Tensor& tensor);

}  // namespace hlod

#endif  // HLOD_BACKENDS_ARTIFACT_TENSOR_H_
