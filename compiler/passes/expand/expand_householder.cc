// QR as LAPACK's geqrf gives it, and the Q of its ungqr. A reflector is H = I - tau v v^H, where v
// has zeros before a 1 on the diagonal.
//
// Matrices are held transposed, so that each column is contiguous. A loop takes a panel of
// reflectors at a time and applies them with dots. It masks what is finished where LAPACK would
// shrink its arrays, so the code is as small for any size.

#include <algorithm>

#include "compiler/passes/expand/expand_custom_calls.h"
#include "compiler/passes/expand/matrix_formulas.h"

namespace hlod::matrix {
namespace {

using enum Direction;

constexpr int64_t kPanelWidth = 32;

Term PadTo(Term x, int64_t count) {
  std::vector<PadDim> padding(x->shape.rank());
  padding[1].high = std::max<int64_t>(count - x->shape.dim(1), 0);
  return x.With(x.builder->Pad(x, x.builder->Int(x->type(), 0), padding));
}

// The vectors v of a panel, in which they stand past the diagonal. `first` numbers its first one.
Term VectorsOf(Term panel, Term first) {
  const Term past = Coordinate(panel, 2) - Coordinate(panel, 1);
  return panel.Where(past.Is(kGt, first), past.Is(kEq, first).As(panel->type()));
}

// Applies the reflectors to each column c, from the first to the last. That takes V y from it,
// where y_j = tau_j v_j^H (c - the sum of v_i y_i over i < j): a triangular system.
Term Reflect(Term columns, Term vectors, Term taus, Module& module) {
  const Term scaled = Conjugate(vectors) * Over(taus, vectors, {0, 1});
  const Term y = SolveLower(Times(scaled, Flip(vectors)), Times(scaled, Flip(columns)),
                            /*unit_diagonal=*/true, module);
  return columns - Times(Flip(y), vectors);
}

struct Reflector {
  Term vector;
  Term tau;
  Term stored;  // The column of R, and the rest of v past it.
};

// The one whose adjoint clears `x`, of [batch, rows], past `diagonal` and leaves a real number
// there.
Reflector ReflectorFor(Term x, Term diagonal, Module& module) {
  const ElementType type = x->type();
  const Term is_past = Coordinate(x, 1).Is(kGt, diagonal);
  const Term is_on = Coordinate(x, 1).Is(kEq, diagonal);
  const auto over = [&](Term each) { return Over(each, x, {0}); };
  const Term alpha = Fold(Opcode::kAdd, x.Where(is_on, 0), {1}, module);
  const Term sizes = x.Apply(Opcode::kAbs);
  const Term tail = Fold(Opcode::kMaximum, sizes.Where(is_past, 0), {1}, module);

  // The scale keeps the squares from overflowing and underflowing.
  const Term scale = tail.Apply(Opcode::kMaximum, alpha.Apply(Opcode::kAbs));
  const Term scaled = (sizes / over(scale)).Where(is_past | is_on, 0);
  const Term norm = Fold(Opcode::kAdd, scaled * scaled, {1}, module).Apply(Opcode::kSqrt) * scale;
  const Term real = alpha.Apply(Opcode::kReal);
  const Term beta = norm.Where(real.Is(kLt, 0), norm.Apply(Opcode::kNegate)).As(type);

  Term is_needed = tail.Is(kNe, 0);
  if (IsComplex(type)) is_needed = is_needed | alpha.Apply(Opcode::kImag).Is(kNe, 0);
  const Term rest = x / over((alpha - beta).Where(is_needed, 1));
  return {.vector = rest.Where(is_past, is_on.As(type)),
          .tau = ((beta - alpha) / beta).Where(is_needed, 0),
          .stored = rest.Where(is_past, over(beta.Where(is_needed, alpha)).Where(is_on, x))};
}

// Returns the panel in LAPACK's form, and its taus.
State FactorPanel(Term panel, Term first, int64_t count, Module& module) {
  Builder& b = *panel.builder;
  const Term no_taus = panel.With(b.FullInt({panel->type(), Pick(panel->shape.dims(), {0, 1})}, 0));
  return Repeat(module, count, {panel, no_taus, first}, [&](Term j, const State& state) -> State {
    const Term a = state[0];
    const Term x = a.With(a.builder->Reshape(Lines(a, 1, j), Pick(a->shape.dims(), {0, 2})));
    const Reflector h = ReflectorFor(x, state[2] + j, module);
    const Term v = Over(h.vector, a, {0, 2});
    const Term products = Fold(Opcode::kAdd, a * Conjugate(v), {2}, module);
    const Term reflected =
        a - v * Over(products * Over(Conjugate(h.tau), products, {0}), a, {0, 1});
    const Term column = Coordinate(a, 1);
    const Term next =
        reflected.Where(column.Is(kGt, j), Over(h.stored, a, {0, 2}).Where(column.Is(kEq, j), a));
    const Term taus =
        Over(h.tau, state[1], {0}).Where(Coordinate(state[1], 1).Is(kEq, j), state[1]);
    return {next, taus, state[2]};
  });
}

State Factor(Term a, Module& module) {
  Builder& b = *a.builder;
  const int64_t count = std::min(a->shape.dim(1), a->shape.dim(2));
  if (a->shape.dim(1) <= kPanelWidth) {
    return FactorPanel(a, a.With(b.Int(kIndex, 0)), count, module);
  }
  const int64_t width = std::min(count, kPanelWidth);
  const int64_t panels = (count + width - 1) / width;
  const State start = {PadTo(a, panels * width),
                       a.With(b.FullInt({a->type(), {a->shape.dim(0), panels * width}}, 0))};
  return Repeat(module, panels, start, [&](Term number, const State& state) -> State {
    const Term first = number * width;
    const State panel = FactorPanel(Lines(state[0], 1, first, width), first, width, module);
    const Term reflected =
        Reflect(state[0], VectorsOf(panel[0], first), Conjugate(panel[1]), module);
    const Term next = reflected.Where(Coordinate(reflected, 1).Is(kGe, first), state[0]);
    return {WithLines(next, 1, first, panel[0]), WithLines(state[1], 1, first, panel[1])};
  });
}

}  // namespace

Instruction* ExpandQr(const Instruction& call, Module& module, Builder& builder) {
  const Term a = Flip(Batched(call.operand(0), builder));
  const State factored = Factor(a, module);
  const Shape& taus = call.shape.element(1);
  return builder.Tuple(
      {Unbatched(Flip(Part(factored[0], 1, {0, a->shape.dim(1)})), call.shape.element(0)),
       Unbatched(Part(factored[1], 1, {0, taus.dims().back()}), taus)});
}

// Q = H_0 H_1 ... I, so the last reflector comes first.
Instruction* ExpandHouseholderProduct(const Instruction& call, Module& module, Builder& builder) {
  const Term a = Flip(Batched(call.operand(0), builder));
  const Term identity = Coordinate(a, 1).Is(kEq, Coordinate(a, 2)).As(a->type());
  const int64_t count = call.operand(1)->shape.dims().back();
  if (count == 0) return Unbatched(Flip(identity), call.shape);
  const int64_t width = std::min(count, kPanelWidth);
  const int64_t panels = (count + width - 1) / width;
  const State start = {identity, PadTo(Part(a, 1, {0, count}), panels * width),
                       PadTo(Batched(call.operand(1), builder, 1), panels * width)};
  const State last = Repeat(module, panels, start, [&](Term trip, const State& state) -> State {
    const auto backwards = [](Term x) { return x.With(x.builder->Reverse(x, {1})); };
    const Term first = (trip.With(panels - 1) - trip) * width;
    const Term vectors = backwards(VectorsOf(Lines(state[1], 1, first, width), first));
    const Term taus = backwards(Lines(state[2], 1, first, width));
    return {Reflect(state[0], vectors, taus, module), state[1], state[2]};
  });
  return Unbatched(Flip(last[0]), call.shape);
}

}  // namespace hlod::matrix
