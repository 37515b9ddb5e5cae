#ifndef HLOD_BACKENDS_CPU_RUNTIME_FLUSH_SUBNORMALS_H_
#define HLOD_BACKENDS_CPU_RUNTIME_FLUSH_SUBNORMALS_H_

#include <xmmintrin.h>

namespace hlod::cpu {

// While it lives, this thread treats subnormal numbers as zero. Some cores take a hundred cycles
// over each, and the output of a softmax is full of them.
class FlushSubnormals {
 public:
  FlushSubnormals() { _mm_setcsr(saved_ | kFlushResults | kZeroOperands); }
  ~FlushSubnormals() { _mm_setcsr(saved_); }
  FlushSubnormals(const FlushSubnormals&) = delete;
  FlushSubnormals& operator=(const FlushSubnormals&) = delete;

 private:
  static constexpr unsigned kFlushResults = 0x8000;
  static constexpr unsigned kZeroOperands = 0x40;

  unsigned saved_ = _mm_getcsr();
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_FLUSH_SUBNORMALS_H_
