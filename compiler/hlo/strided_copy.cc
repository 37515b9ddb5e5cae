#include "compiler/hlo/strided_copy.h"

#include <algorithm>
#include <cstring>

namespace hlod {
namespace {

Dims MajorToMinor(const Shape& shape) {
  Dims order = shape.minor_to_major();
  std::ranges::reverse(order);
  return order;
}

}  // namespace

void CopyStrided(DimSpan sizes, const Literal& from, const StridedView& from_view, Literal& to,
                 const StridedView& to_view) {
  if (Product(sizes) == 0) return;
  if (sizes.empty()) return to.Set(to_view.offset, from.Get(from_view.offset));
  const int64_t width = ByteWidth(from.shape().type());
  const int64_t length = sizes.back();
  const int64_t from_step = from_view.strides.back() * width;
  const int64_t to_step = to_view.strides.back() * width;
  char* const to_bytes = to.mutable_bytes();
  for (Odometer row(sizes.first(sizes.size() - 1)); !row.done(); row.Next()) {
    const char* source = from.bytes().data() + from_view.PositionOf(*row) * width;
    char* target = to_bytes + to_view.PositionOf(*row) * width;
    if (from_step == width && to_step == width) {
      std::memcpy(target, source, length * width);
      continue;
    }
    for (int64_t i = 0; i < length; ++i) {
      std::memcpy(target + i * to_step, source + i * from_step, width);
    }
  }
}

Literal ReadStrided(DimSpan sizes, const Literal& from, const StridedView& view) {
  Literal result(Shape(from.shape().type(), sizes));
  CopyStrided(sizes, from, view, result, StridedView::RowMajor(sizes));
  return result;
}

Literal Transposed(const Literal& array, DimSpan permutation) {
  if (std::ranges::is_sorted(permutation)) return array;
  const Dims& sizes = array.shape().dims();
  return ReadStrided(Pick(sizes, permutation), array,
                     {0, Pick(RowMajorStrides(sizes), permutation)});
}

Literal ToLayoutOrder(const Literal& array, const Shape& shape) {
  return Transposed(array, MajorToMinor(shape));
}

Literal FromLayoutOrder(const Literal& stored, const Shape& shape) {
  const Dims order = MajorToMinor(shape);
  const Literal physical = stored.Reshaped(Shape(shape.type(), Pick(shape.dims(), order)));
  return Transposed(physical, InversePermutation(order)).Reshaped(shape);
}

}  // namespace hlod
