#include "compiler/passes/canonicalize/canonicalize_dots.h"

#include <algorithm>
#include <optional>
#include <tuple>

#include "compiler/analysis/lowered_form.h"
#include "compiler/analysis/matrix_product.h"
#include "compiler/passes/canonicalize/dot_forms.h"
#include "compiler/passes/canonicalize/few_rows.h"
#include "compiler/rewrite/patterns.h"

namespace hlod {
namespace {

using dot_forms::ConvertedSides;
using dot_forms::IsExactInFloat;
using dot_forms::Side;
using dot_forms::SidesOf;
using Tuning = PassTuning::Products;

// Whether neighbours in memory belong to different products of the batch.
bool IsInterleaved(const Side& side) {
  int64_t last = std::ssize(side.sizes()) - 1;
  while (last > 0 && side.sizes()[last] == 1) --last;
  return std::ranges::count(side.batch, last) > 0;
}

bool Collapses(const Side& side) {
  return !IsInterleaved(side) && CollapsedStride(side.sizes(), side.free()) &&
         CollapsedStride(side.sizes(), side.contracting);
}

// A small result of a long sum, as in the gradient of a small matrix, is summed in parts. Those run
// on all threads, in tiles with their producers.
Instruction* SplitDepth(const Side& lhs, const Side& rhs, const Tuning& tuning, Module& module,
                        Builder& b) {
  const Dims leading = Sequence(std::ssize(lhs.contracting));
  const Dims rows = Pick(lhs.sizes(), lhs.free());
  const Dims columns = Pick(rhs.sizes(), rhs.free());
  if (!lhs.batch.empty() || lhs.contracting != leading || rhs.contracting != leading ||
      Product(rows) > tuning.max_split_results / Product(columns)) {
    return nullptr;
  }
  const int64_t depth = Product(Pick(lhs.sizes(), leading));
  int64_t parts = std::min(depth / tuning.min_part_depth, tuning.max_parts);
  while (parts > 1 && depth % parts != 0) --parts;
  if (parts < tuning.min_parts) return nullptr;
  Instruction* left = b.Reshape(lhs.value, Join({parts, depth / parts}, rows));
  Instruction* partial = b.Dot(left, b.Reshape(rhs.value, Join({parts, depth / parts}, columns)),
                               {{0}, {0}, {1}, {1}});
  const ElementType type = partial->type();
  return b.Reduce(partial, b.Int(type, 0), {0}, AddReducer(module, Opcode::kAdd, type));
}

Instruction* AsMatrices(const Side& lhs, const Side& rhs, Builder& b) {
  const Side left = AsMatrix(lhs, true, Collapses, b);
  return AddDot(left, AsMatrix(rhs, false, Collapses, b), b);
}

// Whether the library converts an operand of that type, exactly, to that of the product.
bool IsWidenedByLibrary(ElementType operand, ElementType product) {
  if (operand == ElementType::kPred) return false;
  if (product == ElementType::kS32)
    return IsInteger(operand) && (BitWidth(operand) <= 8 || operand == ElementType::kS16);
  return product == ElementType::kF32 && BitWidth(operand) <= (IsFloat(operand) ? 16 : 8);
}

Side Unconverted(Side side) {
  const Instruction& x = *side.value;
  if (x.opcode == Opcode::kConvert && IsWidenedByLibrary(x.operand(0)->type(), x.type()))
    side.value = x.operand(0);
  if (side.value != &x && IsExactConversionOfByte(*side.value)) side.value = side.value->operand(0);
  return side;
}

// dot(convert(a), convert(b)) => dot(a, b), which spares a wide copy of a large matrix, and lets
// the processor multiply pairs of narrow numbers. Null if there is no gain.
Instruction* AsNarrowMatrices(const Side& lhs, const Side& rhs, const Tuning& tuning, Builder& b) {
  const ElementType type = lhs.value->type();
  Side left = Unconverted(lhs);
  const Side right = Unconverted(rhs);
  if (right.value == rhs.value) return nullptr;
  const int64_t depth = rhs.Count(rhs.contracting);
  const int64_t columns = rhs.Count(rhs.free());
  const bool suits_bf16 = left.value->type() == ElementType::kBF16 &&
                          right.value->type() == ElementType::kBF16 &&
                          std::min({lhs.Count(lhs.free()), columns, depth}) >= tuning.min_bf16_side;
  const bool is_large = depth * columns >= tuning.min_narrow_elements;
  if (IsInteger(type) ? left.value == lhs.value
                      : !(is_large || suits_bf16) || depth > kMaxNarrowDepth)
    return nullptr;
  left = AsMatrix(left, true, Collapses, b);
  return AddDot(left, AsMatrix(right, false, Collapses, b), type, b);
}

// (a + bi)(c + di) = (ac - bd) + (ad + bc)i
Instruction* AsRealMatrices(const Side& lhs, const Side& rhs, Builder& b) {
  auto product = [&](Opcode left_part, Opcode right_part) {
    const Side left = {b.Unary(left_part, lhs.value), lhs.batch, lhs.contracting};
    return AsMatrices(left, {b.Unary(right_part, rhs.value), rhs.batch, rhs.contracting}, b);
  };
  Instruction* ac = product(Opcode::kReal, Opcode::kReal);
  Instruction* real = b.Binary(Opcode::kSubtract, ac, product(Opcode::kImag, Opcode::kImag));
  Instruction* ad = product(Opcode::kReal, Opcode::kImag);
  Instruction* imag = b.Binary(Opcode::kAdd, ad, product(Opcode::kImag, Opcode::kReal));
  return b.Binary(Opcode::kComplex, real, imag);
}

// Whether a kernel does better than the library: for sums of a few terms, or for a few long sums
// along rows. The library also takes complex numbers only as four real products.
bool IsSkinny(const Side& lhs, const Side& rhs, const Tuning& tuning) {
  auto sums_rows = [](const Side& side) {
    return std::ranges::count(side.contracting, std::ssize(side.sizes()) - 1) > 0;
  };
  const int64_t rows = lhs.Count(lhs.free());
  const int64_t columns = rhs.Count(rhs.free());
  const bool is_complex = IsComplex(lhs.value->type());
  if (lhs.Count(lhs.contracting) <= tuning.max_fused_depth)
    return !is_complex || std::min(rows, columns) <= tuning.max_fused_results;
  return (is_complex || (sums_rows(lhs) && sums_rows(rhs))) &&
         rows <= tuning.max_fused_results / columns;
}

Instruction* Canonicalize(const Instruction& dot, bool in_kernel, const Tuning& tuning,
                          Module& module, Builder& b) {
  auto [lhs, rhs] = SidesOf(dot);
  const bool blocked =
      !in_kernel &&
      SuitsBlocking(lhs, rhs, static_cast<double>(tuning.min_library_multiplications)) &&
      dot.type() != ElementType::kPred && !IsSkinny(lhs, rhs, tuning);

  // Narrow floats accumulate in f32. Integers wrap, so any type that is as wide will do.
  ElementType type = dot.type();
  if (IsFloat(type) && BitWidth(type) < 32) type = ElementType::kF32;
  if (IsInteger(type) && blocked) type = IntegerType(std::max(BitWidth(type), 32), true);
  const bool in_pairs = std::ranges::all_of(dot.operands, [&](const Instruction* x) {
    return IsWidenedByLibrary(x->type(), dot.type());
  });
  if (blocked && !in_pairs && IsExactInFloat(dot)) type = ElementType::kF32;
  std::tie(lhs, rhs) = ConvertedSides(dot, type, b);
  if (!blocked) {
    // The order of a pinned sum follows from its axes, which must not depend on its neighbours.
    for (Side* side : {&lhs, &rhs}) {
      if (!dot.pinned && side->value->shape.element_count() >= tuning.min_streamed_elements) {
        const Side source = Untransposed(*side, b);
        if (source.sizes().back() > tuning.max_short_row) *side = source;
      }
    }
    return b.Convert(AsReduction(lhs, rhs, module, b), dot.type());
  }
  if (IsComplex(type)) return b.Convert(AsRealMatrices(lhs, rhs, b), dot.type());
  Instruction* product = dot.pinned ? nullptr : AsReductionsByRow(lhs, rhs, tuning, module, b);
  if (product == nullptr) product = SplitDepth(lhs, rhs, tuning, module, b);
  if (product == nullptr && !dot.pinned) product = AsNarrowMatrices(lhs, rhs, tuning, b);
  return b.Convert(product != nullptr ? product : AsMatrices(lhs, rhs, b), dot.type());
}

}  // namespace

absl::StatusOr<bool> CanonicalizeDots(Module& module, const PassTuning& tuning) {
  return dot_forms::RewriteDots(module, [&](const Instruction& dot, bool in_kernel, Builder& b) {
    return Canonicalize(dot, in_kernel, tuning.products, module, b);
  });
}

absl::Status VerifyDots(const Module& module, const TargetDescription& /*target*/) {
  return VerifyLibraryCalls(module, Opcode::kDot, [](const Instruction& dot) {
    const ElementType type = dot.type();
    const std::optional<MatrixProduct> product = AsMatrixProduct(dot);
    if (!product || IsComplex(type) || BitWidth(type) < 32) return false;
    const ElementType lhs = dot.operand(0)->type();
    const ElementType rhs = dot.operand(1)->type();
    if (lhs == type && rhs == type) return true;
    return IsWidenedByLibrary(rhs, type) &&
           (IsWidenedByLibrary(lhs, type) || (lhs == type && IsFloat(type))) &&
           product->lhs_rows.size() == 1 && product->lhs_depth.size() == 1;
  });
}

}  // namespace hlod
