#ifndef HLOD_COMPILER_INTERPRETER_WINDOW_H_
#define HLOD_COMPILER_INTERPRETER_WINDOW_H_

#include <cstdint>

#include "absl/types/span.h"
#include "compiler/hlo/attributes.h"
#include "compiler/hlo/shape.h"

namespace hlod::interpreter {

// A window that slides over some dimensions of an array.
class SlidingWindow {
 public:
  static constexpr int64_t kPadding = -1;

  // Window dimension i slides along dimension dims[i] of `array`.
  SlidingWindow(absl::Span<const WindowDim> window, const Shape& array, DimSpan dims)
      : window_(window),
        bounds_(Pick(array.dims(), dims)),
        strides_(Pick(RowMajorStrides(array.dims()), dims)) {
    for (const WindowDim& dim : window) sizes_.push_back(dim.size);
  }

  const Dims& sizes() const { return sizes_; }

  // The position in the array under element `offset` of the window at `place`, or kPadding for
  // padding and the holes of a dilation.
  int64_t Position(DimSpan place, DimSpan offset) const {
    int64_t position = 0;
    for (size_t i = 0; i < window_.size(); ++i) {
      const WindowDim& dim = window_[i];
      const int64_t step = dim.reversed ? dim.size - 1 - offset[i] : offset[i];
      const int64_t dilated = place[i] * dim.stride + step * dim.window_dilation - dim.pad_low;
      const int64_t index = dilated / dim.base_dilation;
      if (dilated < 0 || dilated % dim.base_dilation != 0 || index >= bounds_[i]) return kPadding;
      position += index * strides_[i];
    }
    return position;
  }

 private:
  absl::Span<const WindowDim> window_;
  Dims bounds_;
  Dims strides_;
  Dims sizes_;
};

}  // namespace hlod::interpreter

#endif  // HLOD_COMPILER_INTERPRETER_WINDOW_H_
