#ifndef HLOD_BACKENDS_CPU_RUNTIME_FLOAT_MODE_H_
#define HLOD_BACKENDS_CPU_RUNTIME_FLOAT_MODE_H_

#include <xmmintrin.h>

namespace hlod::cpu {

// Sets this thread's floating-point mode for as long as it lives. A thread's mode cannot be taken
// for granted: libraries change it, and a new thread inherits its creator's.
class ScopedFloatMode {
 public:
  // Values of the MXCSR register. Both round to nearest and mask every exception.
  enum Mode : unsigned {
    kStandard = 0x1f80,

    // Subnormal operands and results count as zero. Some cores take a hundred cycles over each, and
    // the output of a softmax is full of them.
    kFlushSubnormals = kStandard | 0x8040,
  };

  explicit ScopedFloatMode(Mode mode) {
    // Writing the register stalls the core, and the low bits only record exceptions.
    changes_ = (saved_ & ~kExceptionFlags) != mode;
    if (changes_) _mm_setcsr(mode);
  }
  ~ScopedFloatMode() {
    if (changes_) _mm_setcsr(saved_);
  }
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;

 private:
  static constexpr unsigned kExceptionFlags = 0x3f;

  unsigned saved_ = _mm_getcsr();
  bool changes_;
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_FLOAT_MODE_H_
