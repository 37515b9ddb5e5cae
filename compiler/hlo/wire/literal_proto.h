// Shapes and literals in XLA's wire format. The imports accept untrusted messages.

#ifndef HLOD_COMPILER_HLO_WIRE_LITERAL_PROTO_H_
#define HLOD_COMPILER_HLO_WIRE_LITERAL_PROTO_H_

#include "absl/status/statusor.h"
#include "compiler/hlo/literal.h"
#include "compiler/hlo/shape.h"
#include "protos/hlo.pb.h"

namespace hlod {

absl::StatusOr<Shape> ImportShape(const xla::ShapeProto& proto);
xla::ShapeProto ExportShape(const Shape& shape);

// On the wire, elements stand in the order of their shape's layout.
absl::StatusOr<Literal> ImportLiteral(const xla::LiteralProto& proto);
xla::LiteralProto ExportLiteral(const Literal& literal);

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_WIRE_LITERAL_PROTO_H_
