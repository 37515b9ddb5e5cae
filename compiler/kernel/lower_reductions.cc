// The lowering of operations that combine many elements into one, by a serial loop of their own.

#include <algorithm>
#include <optional>
#include <utility>

#include "compiler/analysis/stage.h"
#include "compiler/kernel/arithmetic.h"
#include "compiler/kernel/long_sum.h"
#include "compiler/kernel/lowering.h"
#include "compiler/kernel/operators.h"
#include "compiler/rewrite/patterns.h"

namespace hlod::kernel {
namespace {

// A short sum with so few results has no other work to overlap with its chain of additions.
bool TakesTwoTotals(const Instruction& reduce) {
  constexpr int64_t kMinTerms = 4;
  constexpr int64_t kMaxResults = 32;
  return IsFloatSum(reduce) && !reduce.pinned && !IsComplex(reduce.type()) &&
         TermCount(reduce) >= kMinTerms && TermCount(reduce) <= kMaxUnrolledTerms &&
         reduce.shape.element_count() <= kMaxResults;
}

}  // namespace

Elements Lowering::InitialValues(const Instruction& reduction) {
  Elements values;
  for (int64_t i = reduction.operand_count() / 2; i < reduction.operand_count(); ++i) {
    values.push_back(At(reduction.operand(i), {}));
  }
  return values;
}

Elements Lowering::Merge(const Instruction& reduction, const Elements& a, const Elements& b) {
  const Computation& reducer = *reduction.called[0];
  if (const std::optional<Opcode> opcode = AsCommutativeReducer(reducer)) {
    return {Combine(*opcode, a[0], b[0])};
  }
  Elements arguments = a;
  arguments.insert(arguments.end(), b.begin(), b.end());
  return Apply(reducer, arguments);
}

Elements Lowering::Step(const Instruction& reduction, const Elements& total,
                        IndexSpan coordinates) {
  const Instruction* input = StripReshapes(reduction.operand(0));
  // Whether the product is within this kernel depends on fusion, which must not show if it is
  // pinned.
  if (input->opcode == Opcode::kMultiply && input->type() == total[0].real.type() &&
      IsFloatSum(reduction) && !reduction.pinned) {
    const Indices at =
        algebra().Reshape(coordinates, reduction.operand(0)->shape.dims(), input->shape.dims());
    const Value a = At(input->operand(0), at).real;
    return {{MulAdd(a, At(input->operand(1), at).real, total[0].real)}};
  }
  Elements inputs;
  for (size_t i = 0; i < total.size(); ++i)
    inputs.push_back(At(reduction.operands[i], coordinates));
  return Merge(reduction, total, inputs);
}

Elements Lowering::Finish(const Instruction& reduction, Elements total) {
  if (AsCommutativeReducer(*reduction.called[0])) {
    total[0].real = Narrow(reduction.operand(0)->type(), total[0].real);
  }
  return total;
}

// Applies `step` at each position within `sizes`, in row-major order, for the result at `at`.
Elements Lowering::Fold(DimSpan sizes, IndexSpan at, Elements total, bool sums_floats,
                        FoldStep step) {
  if (std::ranges::count(sizes, 0) > 0) return total;
  size_t looped = sizes.size();
  int64_t unrolled = 1;
  while (looped > 0 && sizes[looped - 1] <= kMaxUnrolledTerms / unrolled) {
    unrolled *= sizes[--looped];
  }
  Indices position(sizes.size());
  auto innermost = [&](Elements value) {
    for (int64_t term = 0; term < unrolled; ++term) {
      std::ranges::move(algebra_.Delinearize(term, sizes.subspan(looped)),
                        position.begin() + looped);
      value = step(value, position);
    }
    return value;
  };
  if (looped == 0) return innermost(std::move(total));

  int lanes = lanes_;
  for (const Index& coordinate : at) lanes = std::max(lanes, algebra_.LanesOf(coordinate));
  const Accumulator accumulator(builder(), total, lanes);
  const std::optional<Blocking> blocking =
      sums_floats
          ? BlockingFor(sizes.first(looped), CeilDiv(builder().traits().sum_block, unrolled))
          : std::nullopt;
  BlockedSums sums(builder());
  if (blocking) sums.Watch(accumulator);
  auto nest = [&](const auto& self, size_t dim) -> void {
    if (dim == looped) return accumulator.Set(innermost(accumulator.Get()));
    auto body = [&](const Index& index) {
      position[dim] = index;
      self(self, dim + 1);
    };
    if (!blocking || blocking->level != dim) return algebra_.For(sizes[dim], body);
    ForInBlocks(algebra_, sizes[dim], blocking->iterations, body, [&] { sums.EndBlock(); });
  };
  nest(nest, 0);
  sums.Finish();
  return accumulator.Get();
}

Elements Lowering::Reduce(const Instruction& reduce, IndexSpan at) {
  const Shape& input = reduce.operand(0)->shape;
  const Dims kept = OtherDims(input.rank(), reduce.dimensions);
  const Dims reduced = OtherDims(input.rank(), kept);
  Indices from(input.rank());
  for (size_t i = 0; i < kept.size(); ++i) from[kept[i]] = at[i];
  auto step = [&](const Elements& total, IndexSpan position) {
    for (size_t i = 0; i < reduced.size(); ++i) from[reduced[i]] = position[i];
    return Step(reduce, total, from);
  };
  const Dims sizes = Pick(input.dims(), reduced);
  Elements total = InitialValues(reduce);
  if (!TakesTwoTotals(reduce))
    return Finish(reduce, Fold(sizes, at, std::move(total), IsFloatSum(reduce), step));
  Elements totals[] = {total, {{builder().Number(total[0].real.type(), -0.0)}}};
  for (int64_t term = 0; term < Product(sizes); ++term)
    totals[term % 2] = step(totals[term % 2], algebra_.Delinearize(term, sizes));
  return Finish(reduce, Merge(reduce, totals[0], totals[1]));
}

// Padding and the holes of a dilated base hold the initial values.
Elements Lowering::ReduceWindow(const Instruction& instruction, IndexSpan at) {
  const std::vector<WindowDim>& window = instruction.attributes().window;
  const Shape& input = instruction.operand(0)->shape;
  Dims sizes;
  for (const WindowDim& dim : window) sizes.push_back(dim.size);
  auto step = [&](const Elements& total, IndexSpan position) {
    Value is_real = builder().Bool(true);
    Indices from;
    for (int64_t dim = 0; dim < input.rank(); ++dim) {
      const WindowDim& w = window[dim];
      const Index padded = at[dim] * w.stride + position[dim] * w.window_dilation - w.pad_low;
      from.push_back(Undilate(padded, w.base_dilation, input.dim(dim), is_real));
    }
    Elements terms = InitialValues(instruction);
    for (size_t i = 0; i < terms.size() && is_real.constant() != 0; ++i) {
      terms[i] = SelectElement(is_real, At(instruction.operands[i], from), terms[i]);
    }
    return Merge(instruction, total, terms);
  };
  return Finish(instruction,
                Fold(sizes, at, InitialValues(instruction), IsFloatSum(instruction), step));
}

Element Lowering::Convolution(const Instruction& convolution, IndexSpan at) {
  const ConvolutionDims& dims = convolution.attributes().convolution;
  const std::vector<WindowDim>& window = convolution.attributes().window;
  const Instruction* input = convolution.operand(0);
  const Instruction* filter = convolution.operand(1);
  const ElementType type = convolution.type();
  const int64_t group_features = filter->shape.dim(dims.kernel_input_feature);

  // The output features fall into groups, each with its own share of the input's features or batch.
  const Index& feature = at[dims.output_feature];
  auto group = [&](int64_t groups) {
    if (groups == 1) return Index();
    return algebra_.DivMod(feature, convolution.shape.dim(dims.output_feature) / groups).first;
  };
  Indices from(at.size());
  Indices tap(at.size());
  from[dims.input_batch] =
      group(dims.batch_groups) * convolution.shape.dim(dims.output_batch) + at[dims.output_batch];
  tap[dims.kernel_output_feature] = feature;
  const Index first_feature = group(dims.feature_groups) * group_features;

  Dims sizes = Pick(filter->shape.dims(), dims.kernel_spatial);
  sizes.push_back(group_features);
  auto step = [&](const Elements& total, IndexSpan position) -> Elements {
    Value is_real = builder().Bool(true);
    for (size_t i = 0; i < window.size(); ++i) {
      const WindowDim& w = window[i];
      const Index padded =
          at[dims.output_spatial[i]] * w.stride + position[i] * w.window_dilation - w.pad_low;
      const int64_t dim = dims.input_spatial[i];
      from[dim] = Undilate(padded, w.base_dilation, input->shape.dim(dim), is_real);
      tap[dims.kernel_spatial[i]] = w.reversed ? Index(w.size - 1) - position[i] : position[i];
    }
    from[dims.input_feature] = first_feature + position.back();
    tap[dims.kernel_input_feature] = position.back();
    const Element a = Convert(At(input, from), input->type(), type);
    const Element b = Convert(At(filter, tap), filter->type(), type);
    const Element sum = IsFloat(type)
                            ? Element{MulAdd(a.real, b.real, total[0].real)}
                            : Combine(Opcode::kAdd, total[0], Combine(Opcode::kMultiply, a, b));
    return {SelectElement(is_real, sum, total[0])};
  };
  Element total =
      Fold(sizes, at, {ZeroElement(builder(), type)}, IsFloat(RealTypeOf(type)), step)[0];
  total.real = Narrow(type, total.real);
  return total;
}

}  // namespace hlod::kernel
