// Eigenvalues and eigenvectors of Hermitian matrices, by Jacobi's method in a parallel order. Each
// round turns row and column i of the first half with row and column i of the second, and then
// moves all but the first on by one seat, as in a round-robin tournament. After n - 1 rounds, a
// sweep, each pair has met and all are back in their seats.

#include <cmath>
#include <utility>

#include "compiler/passes/expand/expand_custom_calls.h"
#include "compiler/passes/expand/matrix_formulas.h"

namespace hlod::matrix {
namespace {

using enum Direction;

using Halves = std::pair<Term, Term>;

Halves HalvesOf(Term x, int64_t dim) {
  const int64_t n = x->shape.dim(dim);
  return {Part(x, dim, {0, n / 2}), Part(x, dim, {n / 2, n})};
}

Term NextSeats(Halves halves, int64_t dim) {
  const auto [p, q] = halves;
  const int64_t k = p->shape.dim(dim);
  if (k == 1) return p.With(p.builder->Concatenate({p, q}, dim));
  Instruction::List parts = {Part(p, dim, {0, 1}), Part(q, dim, {0, 1}), Part(q, dim, {1, k}),
                             Part(p, dim, {k - 1, k})};
  if (k > 2) parts.insert(parts.begin() + 2, Part(p, dim, {1, k - 1}));
  return p.With(p.builder->Concatenate(parts, dim));
}

// The elements (i, i + offset).
Term Diagonal(Term a, int64_t offset) {
  const int64_t n = a->shape.dim(1);
  const Term flat = a.With(a.builder->Reshape(a, {a->shape.dim(0), n * n}));
  return Part(flat, 1, {offset, offset + (n - offset - 1) * (n + 1) + 1, n + 1});
}

// Whether an element still counts beside the two of the diagonal in its row and its column. A test
// against those, and not against the whole matrix, also finds small eigenvalues accurately.
Term Matters(Term size, Term p, Term q) {
  const TypeInfo& type = InfoOf(size->type());
  const auto root = [](Term x) { return x.Apply(Opcode::kAbs).Apply(Opcode::kSqrt); };
  const Term negligible = root(p) * root(q) * std::ldexp(1.0, -type.mantissa_bits - 1);
  return size.Is(kGt, negligible + std::ldexp(1.0, 1 - type.exponent_bias));
}

// By the cosine 1 - g and the sine h, which has a phase. Adding a small change to each element
// loses less than multiplying it by a cosine near 1.
Halves Turn(Term x, int64_t dim, Term g, Term h) {
  const auto [p, q] = HalvesOf(x, dim);
  const auto over = [&, model = p](Term each) { return Over(each, model, {0, dim}); };
  return {p - (over(g) * p + over(Conjugate(h)) * q), q + (over(h) * p - over(g) * q)};
}

// Takes and gives the matrix, and the eigenvectors as rows.
State Round(Term a, Term vectors) {
  const ElementType type = a->type();
  const int64_t k = a->shape.dim(1) / 2;
  const auto [app, aqq] = HalvesOf(Diagonal(a, 0).Apply(Opcode::kReal), 1);
  const Term apq = Diagonal(a, k);
  const Term size = apq.Apply(Opcode::kAbs);
  const Term turns = Matters(size, app, aqq);

  // The tangent is the smaller root of t^2 + 2 tau t = 1.
  const Term tau = (aqq * 0.5 - app * 0.5) / size;
  const Term root = tau.With(1) / (tau.Apply(Opcode::kAbs) + (tau * tau + 1).Apply(Opcode::kSqrt));
  const Term t = root.Where(tau.Is(kGe, 0), root.Apply(Opcode::kNegate)).Where(turns, 0);
  const Term secant = (t * t + 1).Apply(Opcode::kSqrt);
  const Term sine = t / secant;
  const Term g = (sine * t / (secant + 1)).As(type);
  const Term h = (sine.As(type) * (apq / size.As(type))).Where(turns, 0);

  // Each pair's own four elements are set from their formulas, since rounding would leave no zeros.
  const auto [left, right] = Turn(NextSeats(Turn(a, 1, g, Conjugate(h)), 1), 2, g, h);
  const auto over = [model = left](Term each) { return Over(each, model, {0, 2}); };
  const Term rows = a.With(a.builder->Iota(Shape(kIndex, {2 * k}), 0));
  const Term below = Over(NextSeats(HalvesOf(rows, 0), 0), left, {1}) - Coordinate(left, 2);
  const auto mend = [&](Term half, Term diagonal, int64_t own, Term other) {
    const Term kept = over(other.With(0).Where(turns, other)).Where(below.Is(kEq, k - own), half);
    return over(diagonal.As(type)).Where(below.Is(kEq, own), kept);
  };
  const Halves mended = {mend(left, app - t * size, 0, Conjugate(apq)),
                         mend(right, aqq + t * size, k, apq)};
  return {NextSeats(mended, 2), NextSeats(Turn(vectors, 1, g, h), 1)};
}

// A round looks at one triangle's element or the other's, so only both together call for a sweep.
Term NeedsSweep(Term a, Module& module) {
  const Term diagonal = Diagonal(a, 0).Apply(Opcode::kReal);
  const Term sizes = a.Apply(Opcode::kAbs);
  const Term matters = Matters(sizes.Apply(Opcode::kMinimum, Flip(sizes)),
                               Over(diagonal, a, {0, 1}), Over(diagonal, a, {0, 2}));
  return Fold(Opcode::kOr, matters & Coordinate(a, 1).Is(kNe, Coordinate(a, 2)), {0, 1, 2}, module);
}

// The Hermitian matrix that has this lower triangle, with a row and column of zeros if they are
// odd.
Term Completed(Term a) {
  const Term below = Coordinate(a, 1) - Coordinate(a, 2);
  const Term upper =
      a.Apply(Opcode::kReal).As(a->type()).Where(below.Is(kEq, 0), Conjugate(Flip(a)));
  const PadDim odd = {.high = a->shape.dim(1) % 2};
  return a.With(a.builder->Pad(a.Where(below.Is(kGt, 0), upper), a.builder->Int(a->type(), 0),
                               {{}, odd, odd}));
}

// Element (r, i) tells whether value i comes r-th in ascending order.
Term Ranking(Term values, Term model, Module& module) {
  const Term mine = Over(values, model, {0, 2});
  const Term other = Over(values, model, {0, 1});
  const Term is_earlier = Coordinate(model, 1).Is(kLt, Coordinate(model, 2));
  const Term precedes = other.Is(kLt, mine) | (other.Is(kEq, mine) & is_earlier);
  const Term ranks = Fold(Opcode::kAdd, precedes.As(kIndex), {1}, module);
  return Over(ranks, model, {0, 2}).Is(kEq, Coordinate(model, 1));
}

}  // namespace

Instruction* ExpandEigh(const Instruction& call, const EighOptions& options, Module& module,
                        Builder& builder) {
  const Term given = Batched(call.operand(0), builder);
  const Term a = Completed(options.lower ? given : Conjugate(Flip(given)));
  const State start = {a, Coordinate(a, 1).Is(kEq, Coordinate(a, 2)).As(a->type()),
                       a.With(builder.Int(kIndex, 0))};
  const State last = RepeatWhile(
      module, start,
      [&](const State& state) {
        return NeedsSweep(state[0], module) & state[2].Is(kLt, options.max_sweeps);
      },
      [&](const State& state) -> State {
        const State next = Repeat(module, a->shape.dim(1) - 1, {state[0], state[1]},
                                  [](Term, const State& each) { return Round(each[0], each[1]); });
        return {next[0], next[1], state[2] + 1};
      });

  const SliceDim unpadded = {0, given->shape.dim(1)};
  Term values = Part(Diagonal(last[0], 0).Apply(Opcode::kReal), 1, unpadded);
  Term vectors = Part(Part(last[1], 1, unpadded), 2, unpadded);
  if (options.sorts) {
    const Term ranking = Ranking(values, vectors, module);
    values = Fold(Opcode::kAdd, Over(values, vectors, {0, 2}).Where(ranking, 0), {2}, module);
    vectors = Times(ranking.As(a->type()), vectors);
  }
  const Term is_finite =
      Fold(Opcode::kAnd, last[0].Apply(Opcode::kAbs).Apply(Opcode::kIsFinite), {1, 2}, module);
  return builder.Tuple({Unbatched(OrNan(Flip(vectors), is_finite), call.shape.element(0)),
                        Unbatched(OrNan(values, is_finite), call.shape.element(1))});
}

}  // namespace hlod::matrix
