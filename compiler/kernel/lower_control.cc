// The lowering of branches and loops on scalars, inside a reducer or a map. Each lane goes its own way.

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
  const Value chosen = selector.type() == Type::kPred ? Cast(~selector, Type::kU32) : AtMost(AsUnsigned(selector), last);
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

Elements Lowering::While(const Instruction& loop) {
  const Accumulator state(builder(), AllAt(loop.operand(0), {}), lanes_);
  builder().Loop(16, [&] {
    const Elements before = state.Get();
    const Value goes_on = Apply(*loop.called[1], before)[0].real;
    const Value outer = std::exchange(active_, active_ ? active_ & goes_on : goes_on);
    builder().BreakUnless(Any(active_));
    builder().ReturnIfCancelled();
    state.Set(SelectEach(active_, Apply(*loop.called[0], before), before));
    active_ = outer;
  });
  return state.Get();
}

}  // namespace hlod::kernel
