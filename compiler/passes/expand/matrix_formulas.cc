#include "compiler/passes/expand/matrix_formulas.h"

#include <cmath>

namespace hlod::matrix {
namespace {

Instruction::List StartsOf(Term x, int64_t dim, Instruction* first) {
  Instruction::List starts(x->shape.rank(), x.builder->Int(kIndex, 0));
  starts[dim] = first;
  return starts;
}

Instruction* Pack(const State& state) {
  return state[0].builder->Tuple(Instruction::List(state.begin(), state.end()));
}

State Unpack(Instruction* tuple, Builder& builder) {
  State state;
  for (Instruction* leaf : builder.Leaves(tuple)) state.push_back({&builder, leaf});
  return state;
}

}  // namespace

Term Batched(Instruction* x, Builder& builder, int64_t rank) {
  const DimSpan sizes = x->shape.dims();
  const Dims batched = Join({Product(sizes.first(sizes.size() - rank))}, sizes.last(rank));
  return Term{&builder, builder.Reshape(x, batched)}.As(WideTypeOf(x->type()));
}

Instruction* Unbatched(Term x, const Shape& shape) {
  return x.builder->Reshape(x.As(shape.type()), shape.dims());
}

Term Flip(Term x) { return x.With(x.builder->Transpose(x, {0, 2, 1})); }

Term Conjugate(Term x) {
  if (!IsComplex(x->type())) return x;
  return x.Apply(Opcode::kReal)
      .Apply(Opcode::kComplex, x.Apply(Opcode::kImag).Apply(Opcode::kNegate));
}

Term Times(Term a, Term b) { return a.With(a.builder->Dot(a, b, {{0}, {0}, {2}, {1}})); }

Term Part(Term x, int64_t dim, SliceDim range) {
  return x.With(x.builder->SliceInDim(x, dim, range));
}

Term Coordinate(Term x, int64_t dim) {
  return x.With(x.builder->Iota(x->shape.WithType(kIndex), dim));
}

Term Lines(Term x, int64_t dim, Instruction* first, int64_t count) {
  Dims sizes = x->shape.dims();
  sizes[dim] = count;
  return x.With(x.builder->DynamicSlice(x, StartsOf(x, dim, first), sizes));
}

Term WithLines(Term x, int64_t dim, Instruction* first, Term lines) {
  return x.With(x.builder->DynamicUpdateSlice(x, lines, StartsOf(x, dim, first)));
}

Term Over(Term x, Term model, DimSpan dims) {
  Builder& b = *x.builder;
  const Dims& sizes = model->shape.dims();
  return x.With(b.Broadcast(b.Reshape(x, Pick(sizes, dims)), sizes, dims));
}

Term Fold(Opcode opcode, Term x, DimSpan dims, Module& module) {
  Builder& b = *x.builder;
  return x.With(b.Reduce(x, b.Int(x->type(), opcode == Opcode::kAnd ? 1 : 0), dims,
                         AddReducer(module, opcode, x->type())));
}

Term OrNan(Term x, Term is_valid) {
  Literal nan(Shape::Scalar(x->type()));
  nan.SetComplex(0, {std::nan(""), std::nan("")});
  return x.Where(Over(is_valid, x, {0}), x.builder->Constant(nan));
}

State RepeatWhile(Module& module, const State& initial, absl::FunctionRef<Term(const State&)> test,
                  absl::FunctionRef<State(const State&)> step) {
  Instruction* state = Pack(initial);
  Builder condition(*module.AddComputation("goes_on"));
  condition.computation().set_root(test(Unpack(condition.Parameter(0, state->shape), condition)));
  Builder body(*module.AddComputation("step"));
  body.computation().set_root(Pack(step(Unpack(body.Parameter(0, state->shape), body))));
  Builder& b = *initial[0].builder;
  return Unpack(b.While(state, &condition.computation(), &body.computation()), b);
}

State Repeat(Module& module, int64_t trips, State initial,
             absl::FunctionRef<State(Term trip, const State&)> step) {
  initial.push_back(initial[0].With(initial[0].builder->Int(kIndex, 0)));
  State last = RepeatWhile(
      module, initial, [&](const State& state) { return state.back().Is(Direction::kLt, trips); },
      [&](const State& state) {
        State next = step(state.back(), State(state.begin(), state.end() - 1));
        next.push_back(state.back() + 1);
        return next;
      });
  last.pop_back();
  return last;
}

}  // namespace hlod::matrix
