#include "backends/cuda/target/canonicalize_dots.h"

#include <algorithm>
#include <optional>
#include <tuple>
#include <utility>

#include "backends/cuda/target/fuse_gpu_tiles.h"
#include "backends/cuda/target/library_forms.h"
#include "compiler/analysis/lowered_form.h"
#include "compiler/passes/canonicalize/dot_forms.h"
#include "compiler/rewrite/patterns.h"

namespace hlod::cuda {
namespace {

using dot_forms::ConvertedSides;
using dot_forms::IsExactInFloat;
using dot_forms::Side;
using dot_forms::SidesOf;
using Tuning = PassTuning::Products;

bool IsStrided(const Side& side) {
  return AsStridedMatrices(side.sizes(), side.batch, side.contracting).has_value();
}

bool SuitsBlas(const Side& lhs, const Side& rhs, ElementType type, const Tuning& tuning) {
  constexpr int64_t kMaxComplexSide = 4'194'240;  // XLA avoids cuBLASLt beyond it.
  if (type == ElementType::kC64 &&
      std::max(lhs.Count(lhs.free()), rhs.Count(rhs.free())) > kMaxComplexSide)
    return false;
  const auto least = static_cast<double>(tuning.min_library_multiplications);
  const int64_t batch = lhs.Count(lhs.batch);
  return batch > 0 && batch <= kMaxBlasBatch &&
         std::max({lhs.Count(lhs.free()), rhs.Count(rhs.free()), lhs.Count(lhs.contracting)}) <=
             INT32_MAX &&
         SuitsBlocking(lhs, rhs,
                       least / static_cast<double>(std::min(batch, tuning.max_counted_batch)));
}

// Only the left operand can be cut into tiles of rows, so a huge computed value belongs there.
bool BelongsOnLeft(const Instruction& dot, int64_t side, const PassTuning::GpuTiles& tuning) {
  const int64_t bytes = dot.operand(side)->shape.byte_size();
  return bytes >= MinFollowedBytes(tuning) && !dot.operand(side)->operands.empty() &&
         bytes / tuning.min_swept_saving >
             std::max(dot.operand(1 - side)->shape.byte_size(), dot.shape.byte_size());
}

bool HasDepthInnermost(const Side& side) {
  const std::optional<StridedMatrices> matrices =
      AsStridedMatrices(side.sizes(), side.batch, side.contracting);
  return matrices && matrices->depth_stride == 1;
}

// Whether tensor cores take the operands in their own 8-bit types. Those for f8 keep fewer bits of
// a partial sum than f32 has.
bool SuitsByteProduct(const Instruction& dot, bool has_f8) {
  using enum ElementType;
  constexpr int64_t kMaxExactDepth = INT32_MAX / (128 * 128);
  const auto [lhs, rhs] = SidesOf(dot);
  const ElementType left = lhs.value->type();
  const ElementType right = rhs.value->type();
  if (TermCount(dot) % 16 != 0 || lhs.Count(lhs.free()) % 16 != 0 ||
      rhs.Count(rhs.free()) % 16 != 0)
    return false;
  if (left == kS8 && right == kS8) return dot.type() == kS32 && TermCount(dot) <= kMaxExactDepth;
  const auto is_f8 = [](ElementType type) { return type == kF8E4M3Fn || type == kF8E5M2; };
  return has_f8 && is_f8(left) && is_f8(right) && (left == kF8E4M3Fn || right == kF8E4M3Fn) &&
         IsFloat(dot.type()) && BitWidth(dot.type()) <= 32 &&
         dot.attributes().dot.precision != Precision::kHighest;
}

// The 16-bit type, if any, in which cuBLASLt can take both operands and sum them in f32.
std::optional<ElementType> NarrowTypeOf(const Instruction& dot) {
  const ElementType left = dot.operand(0)->type();
  const ElementType right = dot.operand(1)->type();
  if (!IsFloat(left) || !IsFloat(right)) return std::nullopt;
  if (std::max(BitWidth(left), BitWidth(right)) <= 8) return ElementType::kBF16;
  return left == right && BitWidth(left) == 16 ? std::optional(left) : std::nullopt;
}

bool RoundsToTf32(const Instruction& x) {
  return x.opcode == Opcode::kReducePrecision && x.type() == ElementType::kF32 &&
         x.attributes().exponent_bits == 8 && x.attributes().mantissa_bits == 10;
}

// An operand that must be moved keeps its innermost dimension, so that whole rows are copied.
Side AsStrided(const Side& side, bool is_bytes, Builder& b) {
  if (is_bytes) return AsMatrix(side, true, HasDepthInnermost, b);
  const Side source = dot_forms::Untransposed(side, b);
  return AsMatrix(side, std::ranges::count(source.contracting, source.value->shape.rank() - 1) > 0,
                  IsStrided, b);
}

Instruction* Canonicalize(const Instruction& dot, bool in_kernel, const PassTuning& tuning,
                          Module& module, Builder& b) {
  auto [lhs, rhs] = SidesOf(dot);
  ElementType type =
      IsFloat(dot.type()) && BitWidth(dot.type()) < 32 ? ElementType::kF32 : dot.type();
  const bool is_large = !in_kernel && SuitsBlas(lhs, rhs, type, tuning.products);
  const bool is_bytes = is_large && SuitsByteProduct(dot, tuning.products.takes_f8 != 0);
  const bool for_blas =
      is_bytes || (is_large && (IsFloat(RealTypeOf(type)) || IsExactInFloat(dot)));
  const std::optional<ElementType> narrow =
      for_blas && type == ElementType::kF32 ? NarrowTypeOf(dot) : std::nullopt;
  if (!is_bytes) {
    if (for_blas && IsInteger(type)) type = ElementType::kF32;
    std::tie(lhs, rhs) = ConvertedSides(dot, narrow.value_or(type), b);
  }
  if (!for_blas) return b.Convert(AsReduction(lhs, rhs, module, b), dot.type());

  // Tensor cores round so themselves, which spares the algorithm TF32_TF32_F32 two passes.
  for (Side* side : {&lhs, &rhs}) {
    if (dot.attributes().dot.precision == Precision::kTf32 && RoundsToTf32(*side->value))
      side->value = side->value->operand(0);
  }
  lhs = AsStrided(lhs, is_bytes, b);
  rhs = AsStrided(rhs, is_bytes, b);
  if (narrow == dot.type()) type = dot.type();
  // [batch, left, right] => [batch, right, left]
  Dims order = Sequence(dot.shape.rank());
  if (BelongsOnLeft(dot, 1, tuning.gpu_tiles)) {
    std::rotate(order.begin() + lhs.batch.size(), order.end() - rhs.free().size(), order.end());
    std::swap(lhs, rhs);
  }
  Instruction product(Opcode::kDot, Shape(type, Pick(dot.shape.dims(), order)),
                      {lhs.value, rhs.value});
  product.mutable_attributes().dot = {lhs.batch, rhs.batch, lhs.contracting, rhs.contracting,
                                      dot.attributes().dot.precision};
  return b.Convert(b.Transpose(b.Add(std::move(product)), InversePermutation(order)), dot.type());
}

}  // namespace

absl::StatusOr<bool> CanonicalizeDots(Module& module, const PassTuning& tuning) {
  return dot_forms::RewriteDots(
      module,
      [&](const Instruction& dot, bool in_kernel, Builder& b) {
        return Canonicalize(dot, in_kernel, tuning, module, b);
      },
      [&](const Instruction& dot) { return !BelongsOnLeft(dot, 0, tuning.gpu_tiles); });
}

absl::Status VerifyDots(const Module& module, const TargetDescription& /*target*/) {
  return VerifyLibraryCalls(module, Opcode::kDot, [](const Instruction& dot) {
    const auto [lhs, rhs] = SidesOf(dot);
    const ElementType type = lhs.value->type();
    if (BitWidth(type) == 8)
      return HasDepthInnermost(lhs) && HasDepthInnermost(rhs) && SuitsByteProduct(dot, true);
    return IsStrided(lhs) && IsStrided(rhs) && rhs.value->type() == type &&
           IsFloat(RealTypeOf(type)) && BitWidth(type) >= 16;
  });
}

}  // namespace hlod::cuda
