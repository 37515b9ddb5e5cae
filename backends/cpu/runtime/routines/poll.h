#ifndef HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_POLL_H_
#define HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_POLL_H_

#include <algorithm>
#include <cstdint>

#include "compiler/base/cancellation.h"

namespace hlod::cpu {

// Loops that end early when the run is cancelled. The flag stays raised, so once one of them has
// stopped, no later one reads what it left. Poll<false> is for work that is soon done anyway.
template <bool kPolls = true>
struct Poll {
  static constexpr int64_t kBetweenPolls = 256;

  bool IsCancelled() const { return kPolls && cancel.load(std::memory_order_relaxed); }

  // Calls `body(begin, end)` on ranges that cover 0 to `count`.
  template <typename Body>
  [[gnu::always_inline]] void ForRanges(int64_t count, Body body,
                                        int64_t between_polls = kBetweenPolls) const {
    const int64_t step = kPolls ? between_polls : count;
    for (int64_t begin = 0; begin < count && !IsCancelled(); begin += step) {
      [[clang::always_inline]] body(begin, std::min(begin + step, count));
    }
  }

  // Calls `body` on each index below `count`.
  template <typename Body>
  [[gnu::always_inline]] void ForEach(int64_t count, Body body,
                                      int64_t between_polls = kBetweenPolls) const {
    ForRanges(
        count,
        [&](int64_t begin, int64_t end) {
          for (int64_t i = begin; i < end; ++i) [[clang::always_inline]]
            body(i);
        },
        between_polls);
  }

  const CancelFlag& cancel;
};

}  // namespace hlod::cpu

#endif  // HLOD_BACKENDS_CPU_RUNTIME_ROUTINES_POLL_H_
