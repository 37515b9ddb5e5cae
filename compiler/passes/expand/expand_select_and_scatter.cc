#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "compiler/hlo/strided_copy.h"
#include "compiler/passes/expand/expand.h"
#include "compiler/rewrite/formula.h"
#include "compiler/rewrite/lift.h"
#include "compiler/rewrite/patterns.h"

namespace hlod {
namespace {

// For each window, the row-major position of the element that it selects, or -1.
Term Winners(const Instruction& instruction, Term positions, Module& module) {
  Builder& b = *positions.builder;
  Instruction* x = instruction.operand(0);
  Builder r(*module.AddComputation("select"));
  std::vector<Term> in;
  for (int64_t i = 0; i < 4; ++i) {
    in.push_back({&r, r.Parameter(i, Shape::Scalar(i % 2 == 0 ? x->type() : positions->type()))});
  }
  const Term prefers = in[0].With(r.Inline(*instruction.called[0], {in[0], in[2]}));
  const Term keeps = in[3].Is(Direction::kLt, 0) | (in[1].Is(Direction::kGe, 0) & prefers);
  r.computation().set_root(r.Tuple({in[0].Where(keeps, in[2]), in[1].Where(keeps, in[3])}));

  const Shape& windows = instruction.operand(1)->shape;
  Instruction search(
      Opcode::kReduceWindow,
      Shape::Tuple({windows.WithType(x->type()), windows.WithType(positions->type())}),
      {x, positions, b.Int(x->type(), 0), b.Int(positions->type(), -1)});
  search.called = {&r.computation()};
  search.mutable_attributes().window = instruction.attributes().window;
  return positions.With(b.GetTupleElement(b.Add(std::move(search)), 1));
}

// result[i] = x[(i + pad_low) / stride - back], or `filler` where there is no such window.
Instruction* UnderWindows(Instruction* x, Instruction* filler, const Instruction& instruction,
                          DimSpan back, Builder& b) {
  std::vector<PadDim> padding;
  std::vector<SliceDim> slice;
  Dims repeated;
  Dims merged;
  Dims kept;
  for (int64_t dim = 0; dim < x->shape.rank(); ++dim) {
    const WindowDim& w = instruction.attributes().window[dim];
    const int64_t limit = w.pad_low + instruction.shape.dim(dim);
    const int64_t steps = (limit + w.stride - 1) / w.stride;
    padding.push_back({back[dim], steps - back[dim] - x->shape.dim(dim)});
    slice.push_back({w.pad_low, limit});
    kept.push_back(std::ssize(repeated));
    repeated.push_back(steps);
    if (w.stride > 1) repeated.push_back(w.stride);
    merged.push_back(steps * w.stride);
  }
  return b.Slice(b.Reshape(b.Broadcast(b.Pad(x, filler, padding), repeated, kept), merged), slice);
}

}  // namespace

Instruction* ExpandSelectAndScatter(const Instruction& instruction, int64_t max_overlaps,
                                    Module& module, Builder& b) {
  const Shape& shape = instruction.shape;
  Instruction* source = instruction.operand(1);
  Instruction* result = b.Broadcast(instruction.operand(2), shape.dims());
  if (shape.element_count() == 0 || source->shape.element_count() == 0) return result;
  const ElementType index = IntegerType(shape.element_count() < INT32_MAX ? 32 : 64, true);
  const Term positions = Positions(b, index, shape.dims());
  const Term winners = Winners(instruction, positions, module);

  Dims overlaps;
  int64_t count = 1;
  for (int64_t dim = 0; dim < shape.rank(); ++dim) {
    const WindowDim& w = instruction.attributes().window[dim];
    const bool plain =
        w.base_dilation == 1 && w.pad_low >= 0 && w.pad_low <= w.size && w.stride <= 2 * w.size;
    overlaps.push_back(plain
                           ? std::min((w.size - 1) * w.window_dilation / w.stride, max_overlaps) + 1
                           : max_overlaps + 1);
    count = std::min(count * overlaps.back(), max_overlaps + 1);
  }
  if (count > max_overlaps) {
    const int64_t windows = source->shape.element_count();
    Instruction* flat = b.Reshape(result, {shape.element_count()});
    Instruction scatter(Opcode::kScatter, flat->shape,
                        {flat, b.Reshape(winners, {windows}), b.Reshape(source, {windows})});
    scatter.called = {instruction.called[1]};
    scatter.mutable_attributes().indexing = {
        .collapsed = {0}, .index_map = {0}, .index_vector_dim = 1};
    return b.Reshape(b.Add(std::move(scatter)), shape.dims());
  }
  // With an identity, each partial result has one user, and so needs no buffer.
  const std::optional<Opcode> opcode = AsCommutativeReducer(*instruction.called[1]);
  const std::optional<Literal> identity = opcode ? IdentityOf(*opcode, shape.type()) : std::nullopt;
  for (Odometer step(overlaps); !step.done(); step.Next()) {
    Dims back = overlaps;
    for (int64_t dim = 0; dim < shape.rank(); ++dim) back[dim] -= 1 + step[dim];
    const Term hit =
        positions.Is(Direction::kEq, UnderWindows(winners, b.Int(index, -1), instruction, back, b));
    Instruction* update = UnderWindows(source, b.Int(source->type(), 0), instruction, back, b);
    result = identity ? b.Binary(*opcode, result, b.Select(hit, update, b.Constant(*identity)))
                      : b.Select(hit, ApplyToArrays(*instruction.called[1], {result, update}, b),
                                 result);
  }
  return result;
}

}  // namespace hlod
