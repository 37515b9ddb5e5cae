#include "backends/cuda/codegen/library_patterns.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "backends/cuda/codegen/library_calls.h"
#include "compiler/analysis/matrix_product.h"
#include "compiler/analysis/stage.h"
#include "compiler/rewrite/patterns.h"

namespace hlod::cuda {
namespace {

using enum Opcode;

// An instruction, and the loop fusion that it is in, if any.
struct Value {
  const Instruction* operator->() const { return instruction; }

  // Looks into and out of loop fusions.
  Value operator[](int64_t position) const {
    const Instruction* x = instruction->operand(position);
    if (fusion != nullptr) {
      if (x->opcode != kParameter) return {x, fusion};
      x = fusion->operand(x->number);
    }
    if (IsLoopFusion(*x)) return {x->called[0]->root(), x};
    if (x->opcode != kGetTupleElement || !IsLoopFusion(*x->operand(0))) return {x};
    return {x->operand(0)->called[0]->root()->operand(x->number), x->operand(0)};
  }

  bool Is(Opcode opcode) const { return instruction->opcode == opcode && !instruction->pinned; }

  // The same elements in the same order, before any rounding to a float of 16 bits or more.
  Value Source() const {
    const auto is_wide = [](Value x) {
      return IsFloat(x->type()) && BitWidth(x->type()) >= 16 && BitWidth(x->type()) <= 32;
    };
    Value x = *this;
    while (x.Is(kReshape) || (x.Is(kConvert) && is_wide(x) && is_wide(x[0]))) x = x[0];
    return x;
  }

  std::optional<double> Splat() const {
    const Literal* scalar = AsSplat(instruction);
    if (scalar == nullptr || IsComplex(instruction->type())) return std::nullopt;
    return scalar->GetDouble(0);
  }

  const Instruction* instruction;
  const Instruction* fusion = nullptr;
};

// The axis along which it counts from 0, or -1.
int64_t CountedAxis(Value x) {
  if (x.Is(kIota)) return IsInteger(x->type()) && BitWidth(x->type()) >= 32 ? x->dimensions[0] : -1;
  const int64_t inner = x.Is(kBroadcast) ? CountedAxis(x[0]) : -1;
  return inner < 0 ? -1 : x->dimensions[inner];
}

// The two axes of a mask that holds where the first's position is at least the second's.
std::optional<Dims> TriangleOf(Value mask) {
  if (mask.Is(kSelect) && mask[1].Splat() == 1 && mask[2].Splat() == 0) return TriangleOf(mask[0]);
  if (mask.Is(kBroadcast)) {
    const std::optional<Dims> inner = TriangleOf(mask[0]);
    return inner ? std::optional(Pick(mask->dimensions, *inner)) : std::nullopt;
  }
  if (!mask.Is(kCompare)) return std::nullopt;
  const Dims axes = {CountedAxis(mask[0]), CountedAxis(mask[1])};
  if (std::ranges::min(axes) < 0) return std::nullopt;
  if (mask->attributes().direction == Direction::kGe) return axes;
  if (mask->attributes().direction == Direction::kLe) return Dims{axes[1], axes[0]};
  return std::nullopt;
}

struct Scores {
  bool operator==(const Scores&) const = default;

  const Instruction* dot = nullptr;  // Null if the value is no such thing.
  double scale = 1;
  bool is_causal = false;
};

// All arrays are seen as `count` rows of `length` scores, of which `queries` belong to one head.
// Fusion may have computed a value twice, so each use is traced on its own.
class SoftmaxMatcher {
 public:
  explicit SoftmaxMatcher(const wire::StridedProduct& mix)
      : count_(mix.batch() * mix.lhs().rows()), queries_(mix.lhs().rows()), length_(mix.depth()) {}

  Scores OfWeights(Value weights) const {
    const Value x = weights.Source();
    const std::optional<Value> summed = x.Is(kDivide) ? ReducedRows(x[1], kAdd, 0) : std::nullopt;
    return summed ? Agreed(OfPowers(x[0]), OfPowers(*summed)) : Scores();
  }

 private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  static Scores Agreed(const Scores& a, const Scores& b) { return a == b ? a : Scores(); }

  bool EndsInRows(Value x) const {
    return x->shape.element_count() == count_ * length_ && x->shape.dims().back() == length_;
  }

  // The array whose rows were reduced, if `spread` gives each of its elements its row's result.
  std::optional<Value> ReducedRows(Value spread, Opcode operation, double identity) const {
    const Value x = spread.Source();
    if (!x.Is(kBroadcast) || !EndsInRows(x) || x[0]->shape.element_count() != count_ ||
        !std::ranges::is_sorted(x->dimensions) ||
        std::ranges::count(x->dimensions, x->shape.rank() - 1) > 0)
      return std::nullopt;
    const Value reduce = x[0].Source();
    const bool matches =
        reduce.Is(kReduce) && reduce->operand_count() == 2 && EndsInRows(reduce[0]) &&
        reduce->dimensions == Dims{reduce[0]->shape.rank() - 1} &&
        AsCommutativeReducer(*reduce->called[0]) == operation && reduce[1].Splat() == identity;
    return matches ? std::optional(reduce[0]) : std::nullopt;
  }

  Scores OfPowers(Value powers) const {
    const Value x = powers.Source();
    if (!x.Is(kExponential)) return {};
    const Value shifted = x[0].Source();
    const std::optional<Value> scanned =
        shifted.Is(kSubtract) ? ReducedRows(shifted[1], kMaximum, -kInfinity) : std::nullopt;
    return scanned ? Agreed(OfMasked(shifted[0]), OfMasked(*scanned)) : Scores();
  }

  // What is masked must be near the end of its type's range, where no score that counts can be.
  Scores OfMasked(Value masked) const {
    const Value x = masked.Source();
    if (!x.Is(kSelect)) return OfScaled(x);
    const double low = x->type() == ElementType::kF16 ? -0x1p15 : -0x1p127;
    const std::optional<Dims> axes = TriangleOf(x[0]);
    if (!axes || !EndsInRows(x) || (*axes)[1] != x->shape.rank() - 1 ||
        x->shape.dim((*axes)[0]) != queries_ ||
        RowMajorStrides(x->shape.dims())[(*axes)[0]] != length_ ||
        !(x[2].Splat().value_or(0) <= low))
      return {};
    Scores scores = OfScaled(x[1]);
    scores.is_causal = true;
    return scores;
  }

  static Scores OfScaled(Value scaled) {
    const Value x = scaled.Source();
    if (x.Is(kDot)) return {x.instruction};
    if (!x.Is(kMultiply) && !x.Is(kDivide)) return {};
    const int side = x.Is(kMultiply) && x[0].Splat() ? 1 : 0;
    const double factor = x[1 - side].Splat().value_or(0);
    const Value product = x[side].Source();
    if (!product.Is(kDot) || !(factor > 0x1p-20 && factor < 0x1p20)) return {};
    return {product.instruction, x.Is(kDivide) ? 1 / factor : factor};
  }

  int64_t count_;
  int64_t queries_;
  int64_t length_;
};

}  // namespace

std::optional<Attention> AsAttention(const Instruction& swept_fusion) {
  const Value root = {swept_fusion.called[0]->root()};
  if (!root.Is(kDot) || BitWidth(root->type()) != 16 || root[0]->type() != root->type())
    return std::nullopt;
  const absl::StatusOr<wire::StridedProduct> mix = DescribeProduct(*root.instruction);
  if (!mix.ok() || mix->lhs().depth_stride() != 1 || mix->lhs().row_stride() != mix->depth())
    return std::nullopt;
  const Scores found = SoftmaxMatcher(*mix).OfWeights(root[0]);
  if (found.dot == nullptr) return std::nullopt;
  const absl::StatusOr<wire::StridedProduct> scores = DescribeProduct(*found.dot);
  if (!scores.ok() || scores->operand_type() != mix->operand_type() ||
      scores->batch() != mix->batch() || scores->lhs().rows() != mix->lhs().rows())
    return std::nullopt;

  Attention attention = {
      .operands = {found.dot->operand(0), found.dot->operand(1), root->operand(1)}};
  for (const Instruction* each : attention.operands) {
    if (StripReshapes(each)->opcode != kParameter) return std::nullopt;
  }
  *attention.attributes.mutable_scores() = *scores;
  *attention.attributes.mutable_mix() = *mix;
  attention.attributes.set_scale(static_cast<float>(found.scale));
  attention.attributes.set_is_causal(found.is_causal);
  return attention;
}

std::optional<Addend> AsAddend(const Instruction& fusion, const Instruction& dot) {
  if (!IsLoopFusion(fusion) || dot.pinned || !IsFloat(dot.type())) return std::nullopt;
  const Instruction& sum = *StripReshapes(fusion.called[0]->root());
  if (sum.opcode != kAdd || sum.pinned) return std::nullopt;
  const auto given = [&](const Instruction* x) -> const Instruction* {
    x = StripReshapes(x);
    return x->opcode == kParameter ? StripReshapes(fusion.operand(x->number)) : nullptr;
  };
  const int64_t columns = Product(Pick(dot.operand(1)->shape.dims(), FreeDims(dot, 1)));
  for (const int64_t side : {0, 1}) {
    if (given(sum.operand(side)) != &dot) continue;
    const Instruction* other = sum.operand(1 - side);
    const bool is_row = other->opcode == kBroadcast &&
                        other->dimensions == Dims{sum.shape.rank() - 1} &&
                        sum.shape.dims().back() == columns;
    const Instruction* value = given(is_row ? other->operand(0) : other);
    if (value != nullptr && value != &dot)
      return Addend{is_row ? wire::StridedProduct::ROW : wire::StridedProduct::MATRIX, value};
  }
  return std::nullopt;
}

}  // namespace hlod::cuda
