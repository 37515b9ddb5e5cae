#include "server/programs/padding.h"

#include <string>
#include <utility>

#include "backends/artifact/dynamic_shapes.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/literal.h"

namespace hlod {
namespace {

using SharedBuffer = std::shared_ptr<Buffer>;

absl::StatusOr<Literal> Download(const Buffer& buffer) {
  std::string bytes;
  HLOD_RETURN_IF_ERROR(buffer.Read(0, buffer.shape().byte_size(), bytes));
  return Literal(buffer.shape(), std::move(bytes));
}

absl::Status Resize(DimSpan sizes, Device& device, SharedBuffer& buffer) {
  const Shape shape(buffer->shape().type(), sizes);
  if (shape == buffer->shape()) return absl::OkStatus();
  HLOD_ASSIGN_OR_RETURN(SharedBuffer resized, Buffer::Allocate(device, shape));
  HLOD_ASSIGN_OR_RETURN(const Literal from, Download(*buffer));
  buffer = std::move(resized);
  return buffer->Write(0, Resized(from, sizes).bytes());
}

}  // namespace

absl::Status PadArguments(absl::Span<const Shape> leaves, Device& device,
                          std::vector<SharedBuffer>& arguments) {
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (leaves[i].is_static()) continue;
    const Literal sizes = SizesLeafOf(arguments[i]->shape());
    HLOD_ASSIGN_OR_RETURN(arguments.emplace_back(), Buffer::Allocate(device, sizes.shape()));
    HLOD_RETURN_IF_ERROR(arguments.back()->Write(0, sizes.bytes()));
    HLOD_RETURN_IF_ERROR(Resize(leaves[i].dims(), device, arguments[i]));
  }
  return absl::OkStatus();
}

absl::Status CropResults(absl::Span<const Shape> leaves, Device& device,
                         std::vector<SharedBuffer>& results) {
  size_t next_sizes = leaves.size();
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (leaves[i].is_static()) continue;
    HLOD_ASSIGN_OR_RETURN(const Literal given, Download(*results[next_sizes++]));
    HLOD_RETURN_IF_ERROR(Resize(RealSizesOf(leaves[i], given), device, results[i]));
  }
  results.resize(leaves.size());
  return absl::OkStatus();
}

}  // namespace hlod
