#include "compiler/passes/expand/expand.h"
#include "compiler/rewrite/formula.h"

namespace hlod {

Instruction* ExpandBatchNorm(const Instruction& instruction, Module& module, Builder& b) {
  const Shape& shape = instruction.operand(0)->shape;
  const ElementType wide = WideTypeOf(shape.type());
  const int64_t feature = instruction.attributes().feature_index;
  const Dims others = OtherDims(shape.rank(), {feature});
  const auto count = static_cast<double>(Product(Pick(shape.dims(), others)));
  Computation* add = AddReducer(module, Opcode::kAdd, wide);

  auto operand = [&](int64_t i) { return Term{&b, instruction.operand(i)}.As(wide); };
  auto spread = [&](Term x) { return x.With(b.Broadcast(x, shape.dims(), {feature})); };
  auto sum = [&](Term x) { return x.With(b.Reduce(x, b.Int(wide, 0), others, add)); };
  auto deviation = [&](Term variance) {
    return (variance + instruction.attributes().epsilon).Apply(Opcode::kSqrt);
  };
  auto narrow = [&](Term x) { return x.As(shape.type()); };
  const Term x = operand(0);
  const Term scale = operand(1);

  if (instruction.opcode == Opcode::kBatchNormGrad) {
    // With y the normalised input and g the output's gradient, the input's gradient is
    // scale / deviation * (g - mean(g) - y mean(g y)).
    const Term width = deviation(operand(3));
    const Term y = (x - spread(operand(2))) / spread(width);
    const Term g = operand(4);
    const Term of_offset = sum(g);
    const Term of_scale = sum(g * y);
    const Term centred = g - spread(of_offset / count) - y * spread(of_scale / count);
    return b.Tuple({narrow(spread(scale / width) * centred), narrow(of_scale), narrow(of_offset)});
  }
  const bool trains = instruction.opcode == Opcode::kBatchNormTraining;
  const Term mean = trains ? sum(x) / count : operand(3);
  const Term centred = x - spread(mean);
  const Term variance = trains ? sum(centred * centred) / count : operand(4);
  const Term y = narrow(centred * spread(scale / deviation(variance)) + spread(operand(2)));
  return trains ? b.Tuple({y, narrow(mean), narrow(variance)}) : y.value;
}

}  // namespace hlod
