// The lowering of branches and loops on scalars, inside a reducer or a map. Each lane goes its own
// way.

#include <utility>

#include "compiler/kernel/lowering.h"
#include "compiler/kernel/operators.h"

namespace hlod::kernel {
namespace {

Elements SelectEach(Value condition, Elements a, const Elements& b) {
  for (size_t i = 0; i < a.size(); ++i) a[i] = SelectElement(condition, a[i], b[i]);
  return a;
}

}  // namespace

Elements Lowering::Conditional(const Instruction& conditional) {
  const int64_t last = std::ssize(conditional.called) - 1;
  const Value selector = At(conditional.operand(0), {}).real;
  const Value chosen = selector.type() == Type::kPred ? Cast(~selector, Type::kU32)
                                                      : AtMost(AsUnsigned(selector), last);
  Elements result;
  for (int64_t branch = 0; branch <= last; ++branch) {
    const Elements arguments = AllAt(conditional.operand(branch + 1), {});
    const Value taken = chosen == branch;
    const Value outer = std::exchange(active_, active_ ? active_ & taken : taken);
    const Elements values = Apply(*conditional.called[branch], arguments);
    active_ = outer;
    result = branch == 0 ? values : SelectEach(taken, values, result);
  }
  return result;
}

// Finished lanes run on, and their results are set aside, so that a trip does not wait for the
// test.
Elements Lowering::While(const Instruction& loop) {
  const Elements initial = AllAt(loop.operand(0), {});
  const Accumulator state(builder(), initial, lanes_);
  const Accumulator results(builder(), initial, lanes_);
  const Variable running =
      builder().NewVariable(builder().Splat(active_ ? active_ : builder().Bool(true), lanes_));
  builder().Loop(16, [&] {
    const Elements before = state.Get();
    const Value outer = std::exchange(active_, builder().Get(running));
    const Value goes_on = Apply(*loop.called[1], before)[0].real;
    active_ = active_ & goes_on;
    builder().BreakUnless(Any(active_));
    builder().ReturnIfCancelled();
    const Elements after = Apply(*loop.called[0], before);
    results.Set(SelectEach(active_, after, results.Get()));
    state.Set(after);
    builder().Set(running, std::exchange(active_, outer));
  });
  return results.Get();
}

}  // namespace hlod::kernel
