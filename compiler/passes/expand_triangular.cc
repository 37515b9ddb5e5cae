// Cholesky and triangular-solve on arrays of [batch, rows, columns]. A large matrix is halved,
// which leaves most of the work to dots; a small one takes a loop with one trip for each row.

#include <cmath>
#include <vector>

#include "absl/functional/function_ref.h"
#include "compiler/passes/expand.h"
#include "compiler/rewrite/formula.h"

namespace hlod {
namespace {

constexpr int64_t kMaxLoopedRows = 64;
constexpr ElementType kIndex = ElementType::kS32;

int64_t Rows(Term x) { return x->shape.dim(1); }
Term Flip(Term x) { return x.With(x.builder->Transpose(x, {0, 2, 1})); }

Term Conjugate(Term x) {
  if (!IsComplex(x->type())) return x;
  return x.Apply(Opcode::kReal)
      .Apply(Opcode::kComplex, x.Apply(Opcode::kImag).Apply(Opcode::kNegate));
}

Term Block(Term x, SliceDim rows, SliceDim columns) {
  return x.With(x.builder->Slice(x, {{0, x->shape.dim(0)}, rows, columns}));
}

Term Times(Term a, Term b) { return a.With(a.builder->Dot(a, b, {{0}, {0}, {2}, {1}})); }

Term Coordinate(Term x, int64_t dim) {
  return x.With(x.builder->Iota(x->shape.WithType(kIndex), dim));
}

// Row or column `index`, as a matrix.
Term Line(Term x, int64_t dim, Instruction* index) {
  Instruction::List starts(3, x.builder->Int(kIndex, 0));
  starts[dim] = index;
  Dims sizes = x->shape.dims();
  sizes[dim] = 1;
  return x.With(x.builder->DynamicSlice(x, starts, sizes));
}

// Repeats each 1 by 1 matrix over the sizes of `model`.
Term Spread(Term x, Term model) {
  Builder& b = *x.builder;
  return x.With(b.Broadcast(b.Reshape(x, {x->shape.dim(0)}), model->shape.dims(), {0}));
}

// Fills an array of zeros, as large as `right`, row by row.
using RowRule = absl::FunctionRef<Term(Term row, Term done, Term left, Term right)>;

Term ByRows(Term left, Term right, Module& module, RowRule rule) {
  Builder& b = *left.builder;
  Instruction* state = b.Tuple({b.Int(kIndex, 0), right.With(0), left, right});

  Builder test(*module.AddComputation("rows_left"));
  const Term tested = {&test, test.GetTupleElement(test.Parameter(0, state->shape), 0)};
  test.computation().set_root(tested.Is(Direction::kLt, Rows(right)));

  Builder body(*module.AddComputation("next_row"));
  const std::vector<Instruction*> in = body.Leaves(body.Parameter(0, state->shape));
  const Term row = {&body, in[0]};
  const Term filled = rule(row, row.With(in[1]), row.With(in[2]), row.With(in[3]));
  Instruction* zero = body.Int(kIndex, 0);
  Instruction* done = body.DynamicUpdateSlice(in[1], filled, {zero, row, zero});
  body.computation().set_root(body.Tuple({row + 1, done, in[2], in[3]}));
  return left.With(b.GetTupleElement(b.While(state, &test.computation(), &body.computation()), 1));
}

// The x for which a x = b. Only the lower triangle of `a` is read.
Term SolveLower(Term a, Term b, bool unit_diagonal, Module& module) {
  const int64_t n = Rows(a);
  if (n <= kMaxLoopedRows) {
    return ByRows(a, b, module, [&](Term i, Term x, Term matrix, Term sides) {
      const Term row = Line(matrix, 1, i);
      const Term rest =
          Line(sides, 1, i) - Times(row.Where(Coordinate(row, 2).Is(Direction::kLt, i), 0), x);
      return unit_diagonal ? rest : rest / Spread(Line(row, 2, i), rest);
    });
  }
  const SliceDim first = {0, n / 2};
  const SliceDim second = {n / 2, n};
  const SliceDim all = {0, b->shape.dim(2)};
  const Term top = SolveLower(Block(a, first, first), Block(b, first, all), unit_diagonal, module);
  const Term rest = Block(b, second, all) - Times(Block(a, second, first), top);
  const Term bottom = SolveLower(Block(a, second, second), rest, unit_diagonal, module);
  return a.With(a.builder->Concatenate({top, bottom}, 1));
}

// The upper triangular u for which u^H u = a. Only the upper triangle of `a` is read.
Term FactorUpper(Term a, Module& module) {
  const int64_t n = Rows(a);
  if (n <= kMaxLoopedRows) {
    return ByRows(a, a, module, [](Term i, Term u, Term, Term matrix) {
      const Term rest = Line(matrix, 1, i) - Times(Flip(Conjugate(Line(u, 2, i))), u);
      const Term pivot = Line(rest, 2, i).Apply(Opcode::kReal).Apply(Opcode::kSqrt);
      const Term diagonal = Spread(pivot.As(rest->type()), rest);
      const Term column = Coordinate(rest, 2);
      const Term up_to_diagonal = diagonal.Where(column.Is(Direction::kEq, i), 0);
      return (rest / diagonal).Where(column.Is(Direction::kGt, i), up_to_diagonal);
    });
  }
  Builder& b = *a.builder;
  const SliceDim first = {0, n / 2};
  const SliceDim second = {n / 2, n};
  const Term top = FactorUpper(Block(a, first, first), module);
  const Term side = SolveLower(Flip(Conjugate(top)), Block(a, first, second), false, module);
  const Term bottom =
      FactorUpper(Block(a, second, second) - Times(Flip(Conjugate(side)), side), module);
  Instruction* upper = b.Concatenate({top, side}, 2);
  return a.With(
      b.Concatenate({upper, b.Pad(bottom, b.Int(a->type(), 0), {{}, {}, {.low = n / 2}})}, 1));
}

Term AsMatrices(Instruction* x, Builder& b) {
  const DimSpan sizes = x->shape.dims();
  const Dims batched = Join({Product(sizes.first(sizes.size() - 2))}, sizes.last(2));
  return Term{&b, b.Reshape(x, batched)}.As(WideTypeOf(x->type()));
}

}  // namespace

// A matrix that is not positive definite gives NaN throughout.
Instruction* ExpandCholesky(const Instruction& instruction, Module& module, Builder& b) {
  if (instruction.shape.element_count() == 0) return instruction.operand(0);
  auto oriented = [&](Term x) { return instruction.attributes().lower ? Flip(x) : x; };
  const Term u = FactorUpper(oriented(AsMatrices(instruction.operand(0), b)), module);
  const Term fine = u.Apply(Opcode::kReal).Is(Direction::kGt, 0) |
                    Coordinate(u, 1).Is(Direction::kNe, Coordinate(u, 2));
  Instruction* definite = b.Reduce(fine, b.Int(ElementType::kPred, 1), {1, 2},
                                   AddReducer(module, Opcode::kAnd, ElementType::kPred));
  Literal nan(Shape::Scalar(u->type()));
  nan.SetComplex(0, {std::nan(""), std::nan("")});
  const Term factor =
      oriented(u).Where(b.Broadcast(definite, u->shape.dims(), {0}), b.Constant(nan));
  return b.Reshape(factor.As(instruction.type()), instruction.shape.dims());
}

// x a = b is a^T x^T = b^T, and an upper triangle is a lower one read backwards.
Instruction* ExpandTriangularSolve(const Instruction& instruction, Module& module, Builder& b) {
  if (instruction.shape.element_count() == 0) return instruction.operand(1);
  const Attributes& options = instruction.attributes();
  const bool transposed = (options.transpose_a != TransposeMode::kNone) == options.left_side;
  auto from_left = [&](Term x) { return options.left_side ? x : Flip(x); };
  auto forwards = [&](Term x, DimSpan dims) {
    return options.lower != transposed ? x : x.With(b.Reverse(x, dims));
  };
  Term a = AsMatrices(instruction.operand(0), b);
  if (transposed) a = Flip(a);
  if (options.transpose_a == TransposeMode::kAdjoint) a = Conjugate(a);
  const Term sides = forwards(from_left(AsMatrices(instruction.operand(1), b)), {1});
  const Term x = SolveLower(forwards(a, {1, 2}), sides, options.unit_diagonal, module);
  return b.Reshape(from_left(forwards(x, {1})).As(instruction.type()), instruction.shape.dims());
}

}  // namespace hlod
