// The operations of CHLO that HLO lacks.

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "compiler/base/status_macros.h"
#include "compiler/hlo/shape_bounds.h"
#include "compiler/hlo/verify/shape_inference.h"
#include "compiler/stablehlo/translate/rules.h"
#include "compiler/stablehlo/translate/special_functions.h"
#include "compiler/stablehlo/translate/translator.h"

namespace hlod::stablehlo {
namespace {

using enum Opcode;
using enum Direction;

constexpr double kInfinity = std::numeric_limits<double>::infinity();

bool IsInexact(ElementType type) { return IsFloat(RealTypeOf(type)); }
bool IsNumber(ElementType type) { return type != ElementType::kPred; }

absl::Status RequireAlike(const Site& site, size_t count, bool (*takes)(ElementType)) {
  HLOD_RETURN_IF_ERROR(site.RequireArrays(count));
  const Shape& shape = site.operands[0]->shape;
  if (shape != site.operands.back()->shape)
    return absl::InvalidArgumentError("its operands differ in type");
  if (takes(shape.type())) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("it is not defined on ", NameOf(shape.type())));
}

template <Term (*function)(Term), bool (*takes)(ElementType) = IsFloat>
Translated Exact(Site& site, Opcode /*opcode*/) {
  HLOD_RETURN_IF_ERROR(RequireAlike(site, 1, takes));
  return Values{function({&site.builder, site.operands[0]})};
}

// Narrow floats are carried in f32.
template <Term (*function)(Term), bool (*takes)(ElementType) = IsFloat>
Translated Widened(Site& site, Opcode /*opcode*/) {
  HLOD_RETURN_IF_ERROR(RequireAlike(site, 1, takes));
  const Term x = {&site.builder, site.operands[0]};
  return Values{function(x.As(WideTypeOf(x->type()))).As(x->type())};
}

template <Term (*function)(Term, Term), bool widens = true>
Translated OfTwo(Site& site, Opcode /*opcode*/) {
  HLOD_RETURN_IF_ERROR(RequireAlike(site, 2, IsFloat));
  const Term x = {&site.builder, site.operands[0]};
  const ElementType type = widens ? WideTypeOf(x->type()) : x->type();
  return Values{function(x.As(type), x.With(site.operands[1]).As(type)).As(x->type())};
}

Term IsPositiveInfinity(Term x) { return x.As(WideTypeOf(x->type())).Is(kEq, kInfinity); }
Term IsNegativeInfinity(Term x) { return x.As(WideTypeOf(x->type())).Is(kEq, -kInfinity); }
Term IsInfinite(Term x) { return IsPositiveInfinity(x.Apply(kAbs)); }

Term Conjugate(Term z) {
  return IsComplex(z->type()) ? z.Apply(kReal).Apply(kComplex, z.Apply(kImag).Apply(kNegate)) : z;
}

// atan(z) = -i atanh(i z)
Term Arctangent(Term z) {
  if (!IsComplex(z->type())) return z.Apply(kAtan2, 1.0);
  const Term w = z.Apply(kImag).Apply(kNegate).Apply(kComplex, z.Apply(kReal)).Apply(kAtanh);
  return w.Apply(kImag).Apply(kComplex, w.Apply(kReal).Apply(kNegate));
}

// (x - y)(x + y) does not cancel, and overflows only if the result does.
Term Square(Term z) {
  if (!IsComplex(z->type())) return z * z;
  const Term x = z.Apply(kReal);
  const Term y = z.Apply(kImag);
  const Term is_diagonal = x.Apply(kIsFinite) & x.Apply(kAbs).Is(kEq, y.Apply(kAbs));
  return x.With(0.0).Where(is_diagonal, (x - y) * (x + y)).Apply(kComplex, x * y * 2.0);
}

Translated ConstantLike(Site& site, Opcode /*opcode*/) {
  HLOD_RETURN_IF_ERROR(site.RequireArrays(1));
  const mlir::Attribute* value = site.Find("value");
  if (value == nullptr || value->kind != mlir::Attribute::Kind::kNumber) {
    return absl::UnimplementedError("its value is no real number");
  }
  Literal scalar(Shape::Scalar(value->element));
  scalar.SetBits(0, value->bits);
  return Values{site.builder.Broadcast(site.builder.Constant(std::move(scalar)),
                                       site.operands[0]->shape.dims())};
}

Translated TopK(Site& site, Opcode opcode) {
  Instruction top = Draft(site, opcode);
  top.mutable_attributes().k = site.Int("k");
  top.mutable_attributes().largest = site.Flag("largest", true);
  site.Find("is_stable");  // Ours always is.
  return Finish(site, std::move(top));
}

// The operation of the same name, once its operands are broadcast as NumPy would.
Translated Broadcasting(Site& site, Opcode /*opcode*/) {
  HLOD_RETURN_IF_ERROR(site.RequireArrays(site.operands.size()));
  const Shape shape = site.ResultShape();
  if (!shape.is_array() || site.HasSymbolicResult()) return SymbolicSizes("its result");
  const Dims given = site.Ints("broadcast_dimensions");
  for (Instruction*& operand : site.operands) {
    const int64_t rank = operand->shape.rank();
    if (operand->shape.dims() == shape.dims()) continue;
    const Dims positions = rank < shape.rank() && std::ssize(given) == rank
                               ? given
                               : Sequence(rank, shape.rank() - rank);
    HLOD_ASSIGN_OR_RETURN(
        operand, BroadcastInDim(operand, shape.WithType(operand->type()), positions, site.builder));
  }
  const std::string_view name = absl::StripPrefix(site.op.name, "chlo.broadcast_");
  const Rule* rule = RuleNamed(absl::StrCat("stablehlo.", name));
  if (rule == nullptr) rule = RuleNamed(absl::StrCat("chlo.", name));
  if (rule == nullptr || name == site.op.name)
    return absl::UnimplementedError("it is not supported as a call");
  return rule->translate(site, rule->opcode);
}

// Gives `lhs` a new first dimension, with a copy for each group in which only that group's
// positions along `ragged` are left. `sizes` has the dimensions `outer` of `lhs`, and then one for
// the groups.
Instruction* SplitIntoGroups(Term lhs, int64_t ragged, Term sizes, DimSpan outer, Module& module) {
  Builder& b = *lhs.builder;
  const int64_t last = sizes->shape.rank() - 1;
  const int64_t groups = sizes->shape.dim(last);
  Instruction ends(kReduceWindow, sizes->shape, {sizes, b.Int(sizes->type(), 0)});
  ends.mutable_attributes().window.resize(last + 1);
  ends.mutable_attributes().window[last] = {.size = groups, .pad_low = groups - 1};
  ends.called = {AddReducer(module, kAdd, sizes->type())};
  const Term end = sizes.With(b.Add(std::move(ends)));

  const Dims all = Join({groups}, lhs->shape.dims());
  Dims positions(outer.begin(), outer.end());
  for (int64_t& position : positions) ++position;
  positions.push_back(0);
  const Term at = lhs.With(b.Iota(Shape(sizes->type(), all), ragged + 1));
  const Term is_inside = at.Is(kGe, b.Broadcast(end - sizes, all, positions)) &
                         at.Is(kLt, b.Broadcast(end, all, positions));
  return lhs.With(b.Broadcast(lhs, all, Sequence(lhs->shape.rank(), 1))).Where(is_inside, 0);
}

// A ragged free dimension: [b, m, k], [g, b, k, n] -> [b, m, n], summed over the groups.
// A ragged contracting one: [b, m, k], [b, k, n] -> [g, b, m, n].
// A ragged batch dimension is a plain dot.
Translated RaggedDot(Site& site, Opcode /*opcode*/) {
  HLOD_RETURN_IF_ERROR(site.RequireArrays(3));
  Builder& b = site.builder;
  const Term lhs = {&b, site.operands[0]};
  const Shape& given = site.operands[2]->shape;
  DotDims dims = ReadDotDims(site);
  const int64_t ragged = site.Ints("lhs_ragged_dimensions", 1)[0];
  const Dims group_dims = site.Ints("rhs_group_dimensions");
  const int64_t rank = lhs->shape.rank();
  const Dims paired = Join(dims.lhs_batch, dims.lhs_contracting);
  if (!AreDistinctDims(paired, rank) || !AreDistinctDims({ragged}, rank) ||
      !IsInteger(given.type()) || given.rank() == 0 || given.dims().back() == 0 ||
      site.HasSymbolicResult()) {
    return absl::InvalidArgumentError(
        "its dimension numbers or its groups do not fit its operands");
  }
  Instruction dot(kDot, site.ResultShape(), {lhs, site.operands[1]});
  const bool is_contracted = std::ranges::count(dims.lhs_contracting, ragged) > 0;
  const int64_t batch_rank = std::ssize(dims.lhs_batch);
  if (std::ranges::count(dims.lhs_batch, ragged) == 0) {
    const Dims kind = is_contracted ? dims.lhs_contracting : OtherDims(rank, paired);
    const Dims outer =
        given.rank() == 1
            ? Dims()
            : Join(dims.lhs_batch, Dims(kind.begin(), std::ranges::find(kind, ragged)));
    if (given.dims() != Join(Pick(lhs->shape.dims(), outer), {given.dims().back()})) {
      return absl::InvalidArgumentError("the sizes of its groups have the wrong shape");
    }
    HLOD_RETURN_IF_ERROR(
        CheckArrayBounds(ElementType::kC128, Join({given.dims().back()}, lhs->shape.dims())));
    dot.operands[0] = SplitIntoGroups(lhs, ragged, lhs.With(site.operands[2]).As(ElementType::kS64),
                                      outer, site.translator.module());
    for (Dims* list : {&dims.lhs_batch, &dims.lhs_contracting}) {
      for (int64_t& dimension : *list) ++dimension;
    }
    if (!is_contracted) {
      dims.lhs_contracting.push_back(0);
      dims.rhs_contracting = Join(dims.rhs_contracting, group_dims);
    }
  }
  dot.mutable_attributes().dot = std::move(dims);
  HLOD_ASSIGN_OR_RETURN(dot.shape, InferShape(dot, {}));
  HLOD_RETURN_IF_ERROR(CheckArrayBounds(dot.type(), dot.shape.dims()));
  Instruction* product = b.Add(std::move(dot));
  if (!is_contracted) return Values{product};
  return Values{
      b.Transpose(product, Join({batch_rank}, OtherDims(product->shape.rank(), {batch_rank})))};
}

constexpr Rule kRules[] = {{"chlo.atan", Widened<Arctangent, IsInexact>},
                           {"chlo.bessel_i1e", Widened<BesselI1e>},
                           {"chlo.conj", Exact<Conjugate, IsNumber>},
                           {"chlo.constant_like", ConstantLike},
                           {"chlo.digamma", Widened<Digamma>},
                           {"chlo.erf_inv", Widened<ErfInverse>},
                           {"chlo.erfc", Widened<Erfc>},
                           {"chlo.is_inf", Exact<IsInfinite>},
                           {"chlo.is_neg_inf", Exact<IsNegativeInfinity>},
                           {"chlo.is_pos_inf", Exact<IsPositiveInfinity>},
                           {"chlo.lgamma", Widened<LogGamma>},
                           {"chlo.next_after", OfTwo<NextAfter, false>},
                           {"chlo.polygamma", OfTwo<Polygamma>},
                           {"chlo.ragged_dot", RaggedDot},
                           {"chlo.square", Exact<Square, IsNumber>},
                           {"chlo.top_k", TopK, kTopk},
                           {"chlo.zeta", OfTwo<Zeta>},
                           {"chlo.broadcast_add", Broadcasting},
                           {"chlo.broadcast_and", Broadcasting},
                           {"chlo.broadcast_atan2", Broadcasting},
                           {"chlo.broadcast_compare", Broadcasting},
                           {"chlo.broadcast_complex", Broadcasting},
                           {"chlo.broadcast_divide", Broadcasting},
                           {"chlo.broadcast_maximum", Broadcasting},
                           {"chlo.broadcast_minimum", Broadcasting},
                           {"chlo.broadcast_multiply", Broadcasting},
                           {"chlo.broadcast_next_after", Broadcasting},
                           {"chlo.broadcast_or", Broadcasting},
                           {"chlo.broadcast_polygamma", Broadcasting},
                           {"chlo.broadcast_power", Broadcasting},
                           {"chlo.broadcast_remainder", Broadcasting},
                           {"chlo.broadcast_select", Broadcasting},
                           {"chlo.broadcast_shift_left", Broadcasting},
                           {"chlo.broadcast_shift_right_arithmetic", Broadcasting},
                           {"chlo.broadcast_shift_right_logical", Broadcasting},
                           {"chlo.broadcast_subtract", Broadcasting},
                           {"chlo.broadcast_xor", Broadcasting},
                           {"chlo.broadcast_zeta", Broadcasting}};

}  // namespace

absl::Span<const Rule> ChloRules() { return kRules; }

}  // namespace hlod::stablehlo
