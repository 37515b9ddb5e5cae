#include "compiler/passes/canonicalize/dot_forms.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod::dot_forms {
namespace {

// transpose(dot(a, b)) => transpose(dot(b, a)), if the rows then stay rows
Instruction* SwapUnderTranspose(const Instruction& transpose, DotTest may_swap, Rewriter& b) {
  const Instruction* dot = transpose.operand(0);
  if (dot->opcode != Opcode::kDot || b.UseCount(dot) > 1 || transpose.dimensions.empty() ||
      !may_swap(*dot)) {
    return nullptr;
  }
  const auto [lhs, rhs] = SidesOf(*dot);
  const int64_t batch = std::ssize(lhs.batch);
  const int64_t rows = std::ssize(lhs.free());
  const int64_t columns = std::ssize(rhs.free());
  const bool uniform = lhs.value->type() == dot->type() && rhs.value->type() == dot->type();
  if (!uniform || rows == 0 || columns == 0 || transpose.dimensions.back() != batch + rows - 1) {
    return nullptr;
  }
  const Dims moved =
      Join(Sequence(batch), Sequence(rows, batch + columns), Sequence(columns, batch));
  Instruction* swapped = b.Dot(
      rhs.value, lhs.value,
      {rhs.batch, lhs.batch, rhs.contracting, lhs.contracting, dot->attributes().dot.precision});
  return b.Transpose(swapped, Pick(moved, transpose.dimensions));
}

}  // namespace

std::pair<Side, Side> SidesOf(const Instruction& dot) {
  const DotDims& dims = dot.attributes().dot;
  return {{dot.operand(0), dims.lhs_batch, dims.lhs_contracting},
          {dot.operand(1), dims.rhs_batch, dims.rhs_contracting}};
}

Instruction* AddDot(const Side& lhs, const Side& rhs, Builder& b) {
  return b.Dot(lhs.value, rhs.value, {lhs.batch, rhs.batch, lhs.contracting, rhs.contracting});
}

Instruction* AddDot(const Side& lhs, const Side& rhs, ElementType type, Builder& b) {
  const Dims sizes =
      Join(Pick(lhs.sizes(), Join(lhs.batch, lhs.free())), Pick(rhs.sizes(), rhs.free()));
  Instruction dot(Opcode::kDot, Shape(type, sizes), {lhs.value, rhs.value});
  dot.mutable_attributes().dot = {lhs.batch, rhs.batch, lhs.contracting, rhs.contracting};
  return b.Add(std::move(dot));
}

Side Untransposed(const Side& side, Builder& b) {
  const bool converts = side.value->opcode == Opcode::kConvert;
  const Instruction* transpose = converts ? side.value->operand(0) : side.value;
  if (transpose->opcode != Opcode::kTranspose) return side;
  const Dims& permutation = transpose->dimensions;
  Side source = {transpose->operand(0), Pick(permutation, side.batch),
                 Pick(permutation, side.contracting)};
  if (source.free() != Pick(permutation, side.free())) return side;
  source.value = b.Convert(source.value, side.value->type());
  return source;
}

Instruction* AsReduction(const Side& lhs, const Side& rhs, Module& module, Builder& b) {
  const Dims rows = lhs.free();
  const Dims columns = rhs.free();
  if (columns.empty() && !rows.empty()) return AsReduction(rhs, lhs, module, b);
  const int64_t batch = std::ssize(lhs.batch);
  const int64_t outer = batch + std::ssize(rows);
  const int64_t depth = std::ssize(lhs.contracting);

  // The product's axes follow those of the right operand, which is the matrix if only one is, so
  // that it is read in order.
  const bool depth_last = depth > 0 && !columns.empty() && rhs.contracting[0] > columns.back();
  const Dims depth_axes = Sequence(depth, depth_last ? outer + std::ssize(columns) : outer);
  const Dims column_axes = Sequence(std::ssize(columns), depth_last ? outer : outer + depth);
  Dims sizes(outer + depth + columns.size());
  auto positions = [&](const Side& side, const Dims& free_axes) {
    const Dims axes = Pick(Join(Sequence(batch), free_axes, depth_axes),
                           InversePermutation(Join(side.batch, side.free(), side.contracting)));
    for (size_t dim = 0; dim < axes.size(); ++dim) sizes[axes[dim]] = side.sizes()[dim];
    return axes;
  };
  const Dims lhs_axes = positions(lhs, Sequence(std::ssize(rows), batch));
  const Dims rhs_axes = positions(rhs, column_axes);

  const ElementType type = lhs.value->type();
  Instruction* left = b.Broadcast(lhs.value, sizes, lhs_axes);
  Instruction* product = b.Binary(Opcode::kMultiply, left, b.Broadcast(rhs.value, sizes, rhs_axes));
  return b.Reduce(product, b.Int(type, 0), depth_axes, AddReducer(module, Opcode::kAdd, type));
}

Side AsMatrix(const Side& side, bool depth_last, MatrixTest is_matrix, Builder& b) {
  if (Side source = Untransposed(side, b); is_matrix(source)) return source;
  if (is_matrix(side)) return side;
  const int64_t batch = std::ssize(side.batch);
  const Dims free = side.free();
  const Dims order = depth_last ? Join(side.batch, free, side.contracting)
                                : Join(side.batch, side.contracting, free);
  return {b.Transpose(side.value, order), Sequence(batch),
          Sequence(std::ssize(side.contracting), depth_last ? batch + std::ssize(free) : batch)};
}

bool IsExactInFloat(const Instruction& dot) {
  double bound = static_cast<double>(TermCount(dot));
  for (const Instruction* x : dot.operands) {
    if (!IsInteger(x->type())) return false;
    bound *= std::ldexp(1.0, BitWidth(x->type()) - (IsSigned(x->type()) ? 1 : 0));
  }
  return bound <= 0x1p24 && IsSigned(dot.type()) && BitWidth(dot.type()) >= 32;
}

bool SuitsBlocking(const Side& lhs, const Side& rhs, double min_products) {
  const auto rows = static_cast<double>(lhs.Count(lhs.free()));
  const auto columns = static_cast<double>(rhs.Count(rhs.free()));
  const auto depth = static_cast<double>(lhs.Count(lhs.contracting));
  return lhs.value->type() != ElementType::kPred && rows > 1 && columns > 1 && depth > 2 &&
         rows * columns * depth >= min_products;
}

// The order of the contracting pairs is free, and their own order collapses best.
std::pair<Side, Side> ConvertedSides(const Instruction& dot, ElementType type, Builder& b) {
  auto [lhs, rhs] = SidesOf(dot);
  Dims order = Sequence(std::ssize(lhs.contracting));
  std::ranges::sort(order, {}, [&](int64_t pair) { return lhs.contracting[pair]; });
  for (Side* side : {&lhs, &rhs}) {
    if (IsInteger(type)) side->value = b.Convert(side->value, dot.type());
    side->value = b.Convert(side->value, type);
    side->contracting = Pick(side->contracting, order);
  }
  return {lhs, rhs};
}

bool RewriteDots(Module& module, Rule rule, DotTest may_swap) {
  const std::vector<Computation*> control_list = ControlComputations(module);
  const absl::flat_hash_set<const Computation*> control(control_list.begin(), control_list.end());
  bool changed = false;
  for (Computation* computation : module.PostOrder()) {
    if (!computation->Contains(Opcode::kDot)) continue;
    const bool in_kernel = !control.contains(computation);
    changed |= RewriteEach(*computation, Opcode::kDot,
                           [&](Instruction& dot, Rewriter& b) { return rule(dot, in_kernel, b); });
    RewriteEach(*computation, Opcode::kTranspose,
                [&](Instruction& x, Rewriter& b) { return SwapUnderTranspose(x, may_swap, b); });
  }
  return changed;
}

}  // namespace hlod::dot_forms
