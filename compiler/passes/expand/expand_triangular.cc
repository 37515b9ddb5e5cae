// Cholesky and triangular-solve on arrays of [batch, rows, columns]. A large matrix is halved,
// which leaves most of the work to dots; a small one takes a loop with one trip for each row.

#include "absl/functional/function_ref.h"
#include "compiler/passes/expand/expand.h"
#include "compiler/passes/expand/matrix_formulas.h"

namespace hlod::matrix {
namespace {

constexpr int64_t kMaxLoopedRows = 64;

int64_t Rows(Term x) { return x->shape.dim(1); }

Term Block(Term x, SliceDim rows, SliceDim columns) {
  return x.With(x.builder->Slice(x, {{0, x->shape.dim(0)}, rows, columns}));
}

// Fills an array of zeros, as large as `right`, row by row.
using RowRule = absl::FunctionRef<Term(Term row, Term done, Term left, Term right)>;

Term ByRows(Term left, Term right, Module& module, RowRule rule) {
  const auto step = [&](Term row, const State& in) -> State {
    return {WithLines(in[0], 1, row, rule(row, in[0], in[1], in[2])), in[1], in[2]};
  };
  return Repeat(module, Rows(right), {right.With(0), left, right}, step)[0];
}

// The upper triangular u for which u^H u = a. Only the upper triangle of `a` is read.
Term FactorUpper(Term a, Module& module) {
  const int64_t n = Rows(a);
  if (n <= kMaxLoopedRows) {
    return ByRows(a, a, module, [](Term i, Term u, Term, Term matrix) {
      const Term rest = Lines(matrix, 1, i) - Times(Flip(Conjugate(Lines(u, 2, i))), u);
      const Term pivot = Lines(rest, 2, i).Apply(Opcode::kReal).Apply(Opcode::kSqrt);
      const Term diagonal = Over(pivot.As(rest->type()), rest, {0});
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

}  // namespace

Term SolveLower(Term a, Term b, bool unit_diagonal, Module& module) {
  const int64_t n = Rows(a);
  if (n <= kMaxLoopedRows) {
    return ByRows(a, b, module, [&](Term i, Term x, Term matrix, Term sides) {
      const Term row = Lines(matrix, 1, i);
      const Term rest =
          Lines(sides, 1, i) - Times(row.Where(Coordinate(row, 2).Is(Direction::kLt, i), 0), x);
      return unit_diagonal ? rest : rest / Over(Lines(row, 2, i), rest, {0});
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

// A matrix that is not positive definite gives NaN throughout.
Instruction* ExpandCholesky(const Instruction& instruction, Module& module, Builder& b) {
  if (instruction.shape.element_count() == 0) return instruction.operand(0);
  auto oriented = [&](Term x) { return instruction.attributes().lower ? Flip(x) : x; };
  const Term u = FactorUpper(oriented(Batched(instruction.operand(0), b)), module);
  const Term fine = u.Apply(Opcode::kReal).Is(Direction::kGt, 0) |
                    Coordinate(u, 1).Is(Direction::kNe, Coordinate(u, 2));
  const Term is_definite = Fold(Opcode::kAnd, fine, {1, 2}, module);
  return Unbatched(OrNan(oriented(u), is_definite), instruction.shape);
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
  Term a = Batched(instruction.operand(0), b);
  if (transposed) a = Flip(a);
  if (options.transpose_a == TransposeMode::kAdjoint) a = Conjugate(a);
  const Term sides = forwards(from_left(Batched(instruction.operand(1), b)), {1});
  const Term x = SolveLower(forwards(a, {1, 2}), sides, options.unit_diagonal, module);
  return Unbatched(from_left(forwards(x, {1})), instruction.shape);
}

}  // namespace hlod::matrix
