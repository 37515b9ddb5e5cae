#ifndef HLOD_COMPILER_TARGET_TRAITS_H_
#define HLOD_COMPILER_TARGET_TRAITS_H_

#include <cstdint>

namespace hlod::kernel {

// What a target does in one instruction, and how it sums.
struct Traits {
  int vector_bytes = 16;
  bool has_fma = false;
  bool has_rounding = false;
  bool has_masked_loads = false;       // Of 32 and 64 bits.
  bool has_f16_casts = false;          // To and from f32.
  bool has_f32_shortcuts = false;      // The kernel IR's operations from kMax to kRoundToBf16.
  bool divides_floats_faster = false;  // Than integers, in vectors.
  bool has_wide_integers = true;       // If not, an index is worked out in 32 bits where it fits.
  int64_t sum_block = 256;             // See PassTuning.
};

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_TARGET_TRAITS_H_
