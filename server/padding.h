#ifndef HLOD_SERVER_PADDING_H_
#define HLOD_SERVER_PADDING_H_

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "compiler/hlo/shape.h"
#include "server/buffer.h"

// Between a client's arrays, which have their real sizes, and a program's, which are padded to the
// bounds of their dynamic dimensions. See Signature in protos/artifact.proto.
namespace hlod {

// Whether the two have one type, and `array` has the static sizes of `bounded` and is within its
// bounds.
bool FitsWithin(const Shape& array, const Shape& bounded);

// The leaves of the code, for those of a signature.
std::vector<Shape> PaddedShapes(absl::Span<const Shape> leaves);

// Turns arguments that fit within `leaves` into those of the code.
absl::Status PadArguments(absl::Span<const Shape> leaves, Device& device,
                          std::vector<std::shared_ptr<Buffer>>& arguments);

// Turns the code's results into those of `leaves`.
absl::Status CropResults(absl::Span<const Shape> leaves, Device& device,
                         std::vector<std::shared_ptr<Buffer>>& results);

}  // namespace hlod

#endif  // HLOD_SERVER_PADDING_H_
