#ifndef HLOD_COMPILER_INTERPRETER_DRAW_COUNTER_H_
#define HLOD_COMPILER_INTERPRETER_DRAW_COUNTER_H_

#include <cstdint>

namespace hlod::interpreter {

// Numbers the `rng` instructions that one run executes, so that each trip of a loop gets new values
// and each run the same ones. A run lasts as long as the outermost of these objects on its thread.
class DrawCounter {
 public:
  DrawCounter() { ++depth_; }
  DrawCounter(const DrawCounter&) = delete;
  DrawCounter& operator=(const DrawCounter&) = delete;
  ~DrawCounter() {
    if (--depth_ == 0) draws_ = 0;
  }

  static uint64_t Next() { return depth_ > 0 ? draws_++ : 0; }

 private:
  static inline thread_local int depth_ = 0;
  static inline thread_local uint64_t draws_ = 0;
};

}  // namespace hlod::interpreter

#endif  // HLOD_COMPILER_INTERPRETER_DRAW_COUNTER_H_
