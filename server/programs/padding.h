#ifndef HLOD_SERVER_PROGRAMS_PADDING_H_
#define HLOD_SERVER_PROGRAMS_PADDING_H_

#include <memory>
#include <vector>

#include "absl/status/status.h"
#include "absl/types/span.h"
#include "compiler/hlo/shape.h"
#include "server/programs/buffer.h"

// Pads and crops buffers on a device, as backends/artifact/dynamic_shapes.h describes.
namespace hlod {

// Turns arguments that fit within `leaves` into those of the code.
absl::Status PadArguments(absl::Span<const Shape> leaves, Device& device,
                          std::vector<std::shared_ptr<Buffer>>& arguments);

// Turns the code's results into those of `leaves`.
absl::Status CropResults(absl::Span<const Shape> leaves, Device& device,
                         std::vector<std::shared_ptr<Buffer>>& results);

}  // namespace hlod

#endif  // HLOD_SERVER_PROGRAMS_PADDING_H_
