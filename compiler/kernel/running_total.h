#ifndef HLOD_COMPILER_KERNEL_RUNNING_TOTAL_H_
#define HLOD_COMPILER_KERNEL_RUNNING_TOTAL_H_

#include <optional>

#include "compiler/kernel/long_sum.h"
#include "compiler/kernel/lowering.h"
#include "compiler/rewrite/patterns.h"

namespace hlod::kernel {

// What a scan carries from one iteration to the next.
class RunningTotal {
 public:
  // A long sum is carried in a WideSum, and its terms may come widened already.
  RunningTotal(Lowering& lowering, const Instruction& scan, const Elements& initial, int lanes,
               bool is_long_sum)
      : lowering_(lowering), scan_(scan) {
    Builder& builder = lowering.algebra().builder();
    if (is_long_sum) {
      wide_.emplace(builder, initial[0], lanes);
    } else {
      plain_.emplace(builder, initial, lanes);
    }
  }

  // The total so far, merged with `next`. Take makes that the total.
  Elements With(const Elements& next) const {
    if (wide_) return {wide_->Plus(next[0])};
    const Elements before = plain_->Get();
    return AsCumulative(scan_)->reversed ? lowering_.Merge(scan_, next, before)
                                         : lowering_.Merge(scan_, before, next);
  }

  void Take(const Elements& next) const { wide_ ? wide_->Add(next[0]) : plain_->Set(With(next)); }

 private:
  Lowering& lowering_;
  const Instruction& scan_;
  std::optional<Accumulator> plain_;
  std::optional<WideSum> wide_;
};

}  // namespace hlod::kernel

#endif  // HLOD_COMPILER_KERNEL_RUNNING_TOTAL_H_
