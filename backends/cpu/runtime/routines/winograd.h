// A convolution with a 3x3 filter by Winograd's F(2x2, 3x3), which takes 16 multiplications for a
// tile of 2x2 outputs where the direct method takes 36:
//
//   outputs = A' [ sum over channels of (G filter G') * (B' inputs B) ] A
//
// Each of the 16 sums over channels is a matrix product. The transforms only add and halve, so the
// error stays near that of the direct method. Larger tiles would not keep it.

#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_WINOGRAD_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_WINOGRAD_H_

#include <cstdint>

#include "backends/cpu/runtime/isa.h"

namespace hlod::cpu {

struct Winograd {
  // Each takes some tiles and some features. Tasks are independent.
  int64_t TaskCount() const;

  // Whether there are enough tiles to repay transforming the filter.
  bool Pays() const;

  // Returns false if an output is not finite. The direct method may then give another, since the
  // transforms turn an infinity into NaN. It needs AVX2.
  bool RunTask(int64_t task, Isa isa) const;

  int64_t images;
  int64_t height;
  int64_t width;
  int64_t channels;  // Like the features, a multiple of 16.
  int64_t features;
  const float* input;   // [images, height + 2, width + 2, channels]
  const float* filter;  // [3, 3, channels, features]
  float* output;        // [images, height, width, features]
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_WINOGRAD_H_
