// Rearranges the elements of arrays without looking at their values.

#ifndef HLOD_COMPILER_HLO_STRIDED_COPY_H_
#define HLOD_COMPILER_HLO_STRIDED_COPY_H_

#include <cstdint>

#include "compiler/hlo/literal.h"
#include "compiler/hlo/shape.h"

namespace hlod {

// Counts through the indices of an array in row-major order:
//   for (Odometer index(sizes); !index.done(); index.Next()) Use(*index);
class Odometer {
 public:
  explicit Odometer(DimSpan sizes)
      : sizes_(sizes.begin(), sizes.end()), index_(sizes.size(), 0), count_(Product(sizes)) {}

  bool done() const { return position_ == count_; }
  const Dims& operator*() const { return index_; }
  int64_t operator[](int64_t dim) const { return index_[dim]; }
  int64_t position() const { return position_; }  // How many indices came before.

  void Next() {
    ++position_;
    for (size_t dim = index_.size(); dim > 0; --dim) {
      if (++index_[dim - 1] < sizes_[dim - 1]) return;
      index_[dim - 1] = 0;
    }
  }

 private:
  Dims sizes_;
  Dims index_;
  int64_t count_;
  int64_t position_ = 0;
};

// Maps an index to a position in an array: offset + sum of index[i] * strides[i].
struct StridedView {
  static StridedView RowMajor(DimSpan sizes) { return {0, RowMajorStrides(sizes)}; }

  // `index` may leave out trailing zeros.
  int64_t PositionOf(DimSpan index) const {
    int64_t position = offset;
    for (size_t i = 0; i < index.size(); ++i) position += index[i] * strides[i];
    return position;
  }

  int64_t offset = 0;
  Dims strides;
};

// to[to_view(i)] = from[from_view(i)] for each index i below `sizes`. The arrays have one type.
void CopyStrided(DimSpan sizes, const Literal& from, const StridedView& from_view, Literal& to,
                 const StridedView& to_view);

// The array of the given sizes whose element i is from[view(i)].
Literal ReadStrided(DimSpan sizes, const Literal& from, const StridedView& view);

// Dimension i of the result is dimension permutation[i] of `array`.
Literal Transposed(const Literal& array, DimSpan permutation);

// The first gives an array whose bytes are those of `array` when stored in the layout of `shape`.
// The second reads such bytes back as an array of `shape`.
Literal ToLayoutOrder(const Literal& array, const Shape& shape);
Literal FromLayoutOrder(const Literal& stored, const Shape& shape);

}  // namespace hlod

#endif  // HLOD_COMPILER_HLO_STRIDED_COPY_H_
