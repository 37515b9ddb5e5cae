#include "compiler/kernel/stage_lowering.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "compiler/kernel/long_sum.h"
#include "compiler/kernel/operators.h"
#include "compiler/rewrite/patterns.h"

namespace hlod::kernel {

std::optional<Literal> IdentityFor(const Instruction& reduction) {
  const std::optional<Opcode> opcode = AsCommutativeReducer(*reduction.called[0]);
  if (!opcode) return std::nullopt;
  const ElementType type = reduction.operand(0)->type();
  return IdentityOf(*opcode, IsFloat(type) ? ComputeTypeOf(type) : type);
}

bool ReducesInAnyOrder(const Stage& stage) {
  return std::ranges::all_of(stage.heroes, [](const Instruction* each) {
    return IdentityFor(*each) || IsArgExtremeReducer(*each->called[0]);
  });
}

bool IsLongSum(const Instruction& reduction, const Traits& traits) {
  return IsFloatSum(reduction) && TermCount(reduction) > 2 * traits.sum_block;
}

void ForEachTerm(IndexAlgebra& algebra, int64_t count,
                 absl::Span<const Instruction* const> reductions,
                 absl::Span<const Accumulator> totals, absl::FunctionRef<void(const Index&)> body) {
  const std::optional<Blocking> blocking =
      BlockingFor({count}, algebra.builder().traits().sum_block);
  if (!blocking) return algebra.For(count, body);
  BlockedSums sums(algebra.builder());
  for (size_t i = 0; i < totals.size(); ++i) {
    if (IsFloatSum(*reductions[i])) sums.Watch(totals[i]);
  }
  ForInBlocks(algebra, count, blocking->iterations, body, [&] { sums.EndBlock(); });
  sums.Finish();
}

void StageLowering::BindArrays(std::vector<Array> arrays) {
  stored_ = std::move(arrays);
  for (size_t i = 0; i < parameters_.size(); ++i) Bind(parameters_[i], stored_[i]);
}

void StageLowering::Store(size_t output, IndexSpan at, const Element& value) {
  const Shape& shape = stage_.outputs[output]->shape;
  StoreElement(algebra(), OutputArray(output), shape.type(), algebra().Linearize(at, shape.dims()),
               value);
}

// All are computed first, as one may replace an operand.
void StageLowering::StoreOutputs(int64_t elements,
                                 absl::FunctionRef<Indices(const Dims&)> coordinates) {
  std::vector<std::tuple<size_t, Indices, Element>> stores;
  for (size_t i = 0; i < stage_.outputs.size(); ++i) {
    const Instruction* output = stage_.outputs[i];
    if (output->shape.element_count() != elements) continue;
    const Indices at = coordinates(output->shape.dims());
    stores.emplace_back(i, at, At(output, at));
  }
  for (const auto& [output, at, value] : stores) Store(output, at, value);
}

void StageLowering::StorePart(int64_t part, Indices at) {
  const Instruction& hero = *stage_.heroes[0];
  const int64_t dim = hero.dimensions[0];
  const Element value = At(hero.operand(part), at);
  for (int64_t i = 0; i < part; ++i) at[dim] = at[dim] + hero.operand(i)->shape.dim(dim);
  Store(0, at, value);
}

void StageLowering::StoreAllParts(IndexSpan at) {
  const Instruction& hero = *stage_.heroes[0];
  std::vector<Value> values;
  for (const Instruction* part : hero.operands)
    values.push_back(Encode(hero.type(), At(part, Indices(at.begin(), at.end())).real));
  const Array& output = OutputArray(0);
  algebra().StoreGroup(output.buffer, algebra().Linearize(at, hero.shape.dims()) - output.first,
                       values);
}

void StageLowering::StoreUpdate(Indices at) {
  const Instruction& hero = *stage_.heroes[0];
  const Element value = At(hero.operand(1), at);
  const Indices starts = ClampedStarts(hero);
  for (size_t dim = 0; dim < at.size(); ++dim) at[dim] = at[dim] + starts[dim];
  Store(0, at, value);
}

void StageLowering::ScatterUpdate(IndexSpan at) {
  const Instruction& hero = *stage_.heroes[0];
  const int64_t count = DestinationCount(hero);
  const Indices to = Place(hero, at).coordinates;
  Elements arguments;
  for (int64_t i = 0; i < count; ++i) {
    const Shape& shape = hero.operand(i)->shape;
    arguments.push_back(LoadElement(algebra(), OutputArray(i), shape.type(),
                                    algebra().Linearize(to, shape.dims())));
  }
  for (int64_t i = 0; i < count; ++i) arguments.push_back(At(hero.operand(count + 1 + i), at));
  const Elements results = Apply(*hero.called[0], arguments);
  for (int64_t i = 0; i < count; ++i) Store(i, to, results[i]);
}

Elements StageLowering::MergeInAnyOrder(const Instruction& reduction, Elements a, Elements b) {
  if (a.size() == 2) {
    // Of two NaNs, argmax keeps its first argument, which must be the earlier one.
    const Value swapped = b[1].real < a[1].real;
    for (size_t i = 0; i < 2; ++i) {
      std::tie(a[i], b[i]) =
          std::pair(SelectElement(swapped, b[i], a[i]), SelectElement(swapped, a[i], b[i]));
    }
  }
  return Merge(reduction, a, b);
}

}  // namespace hlod::kernel
