#include "server/padding.h"

#include <algorithm>
#include <cstdint>
#include <string>
#include <utility>

#include "compiler/base/status_macros.h"
#include "compiler/hlo/literal.h"
#include "compiler/hlo/strided_copy.h"

namespace hlod {
namespace {

using SharedBuffer = std::shared_ptr<Buffer>;

Shape SizesShape(const Shape& leaf) { return {ElementType::kS32, {leaf.rank()}}; }

absl::StatusOr<Literal> Download(const Buffer& buffer) {
  std::string bytes;
  HLOD_RETURN_IF_ERROR(buffer.Read(0, buffer.shape().byte_size(), bytes));
  return Literal(buffer.shape(), std::move(bytes));
}

// Keeps the elements whose indices both shapes have. Any others are zero.
absl::Status Resize(DimSpan sizes, Device& device, SharedBuffer& buffer) {
  const Shape shape(buffer->shape().type(), sizes);
  if (shape == buffer->shape()) return absl::OkStatus();
  HLOD_ASSIGN_OR_RETURN(SharedBuffer resized, Buffer::Allocate(device, shape));
  HLOD_ASSIGN_OR_RETURN(const Literal from, Download(*buffer));
  Dims shared(sizes.size());
  std::ranges::transform(sizes, from.shape().dims(), shared.begin(), std::ranges::min);
  Literal to(shape);
  if (Product(shared) > 0) {
    CopyStrided(shared, from, StridedView::RowMajor(from.shape().dims()), to,
                StridedView::RowMajor(sizes));
  }
  buffer = std::move(resized);
  return buffer->Write(0, to.bytes());
}

}  // namespace

bool FitsWithin(const Shape& array, const Shape& bounded) {
  if (array.type() != bounded.type() || array.rank() != bounded.rank()) return false;
  for (int64_t dim = 0; dim < array.rank(); ++dim) {
    if (array.dim(dim) == bounded.dim(dim)) continue;
    if (array.dim(dim) > bounded.dim(dim) || !bounded.is_dynamic(dim)) return false;
  }
  return true;
}

std::vector<Shape> PaddedShapes(absl::Span<const Shape> leaves) {
  std::vector<Shape> padded;
  for (const Shape& leaf : leaves) padded.emplace_back(leaf.type(), leaf.dims());
  for (const Shape& leaf : leaves) {
    if (!leaf.is_static()) padded.push_back(SizesShape(leaf));
  }
  return padded;
}

absl::Status PadArguments(absl::Span<const Shape> leaves, Device& device,
                          std::vector<SharedBuffer>& arguments) {
  for (size_t i = 0; i < leaves.size(); ++i) {
    if (leaves[i].is_static()) continue;
    Literal sizes(SizesShape(leaves[i]));
    for (int64_t dim = 0; dim < leaves[i].rank(); ++dim) {
      sizes.SetInt(dim, arguments[i]->shape().dim(dim));
    }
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
    Dims sizes = leaves[i].dims();
    for (int64_t dim = 0; dim < leaves[i].rank(); ++dim) {
      if (!leaves[i].is_dynamic(dim)) continue;
      sizes[dim] = std::clamp<int64_t>(given.GetInt(dim), 0, sizes[dim]);
    }
    HLOD_RETURN_IF_ERROR(Resize(sizes, device, results[i]));
  }
  results.resize(leaves.size());
  return absl::OkStatus();
}

}  // namespace hlod
