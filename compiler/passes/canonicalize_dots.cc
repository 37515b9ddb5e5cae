#include "compiler/passes/canonicalize_dots.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/gpu_library_calls.h"
#include "compiler/analysis/matrix_product.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

using Tuning = PassTuning::Products;

// One operand of a dot, with the roles of its dimensions.
struct Side {
  Instruction* value;
  Dims batch;
  Dims contracting;

  const Dims& sizes() const { return value->shape.dims(); }
  Dims free() const { return OtherDims(value->shape.rank(), Join(batch, contracting)); }
  int64_t Count(DimSpan dims) const { return Product(Pick(sizes(), dims)); }
};

// Whether a library takes the operand as it lies.
using MatrixTest = bool (*)(const Side& side);

bool Collapses(const Side& side) {
  return CollapsedStride(side.sizes(), side.free()) &&
         CollapsedStride(side.sizes(), side.contracting);
}

bool IsStrided(const Side& side) {
  return AsStridedMatrices(side.sizes(), side.batch, side.contracting).has_value();
}

std::pair<Side, Side> SidesOf(const Instruction& dot) {
  const DotDims& dims = dot.attributes().dot;
  return {{dot.operand(0), dims.lhs_batch, dims.lhs_contracting},
          {dot.operand(1), dims.rhs_batch, dims.rhs_contracting}};
}

Instruction* AddDot(const Side& lhs, const Side& rhs, Builder& b) {
  return b.Dot(lhs.value, rhs.value, {lhs.batch, rhs.batch, lhs.contracting, rhs.contracting});
}

// transpose(dot(a, b)) => transpose(dot(b, a)), if the rows then stay rows
Instruction* SwapUnderTranspose(const Instruction& transpose, Rewriter& b) {
  const Instruction* dot = transpose.operand(0);
  if (dot->opcode != Opcode::kDot || b.UseCount(dot) > 1 || transpose.dimensions.empty()) {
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
  return b.Transpose(AddDot(rhs, lhs, b), Pick(moved, transpose.dimensions));
}

// dot(a, b) => reduce(broadcast(a) * broadcast(b))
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

// dot(transpose(x), y) => dot(x, y). Failing that, an operand that is no matrix is made one.
Side AsMatrix(const Side& side, bool depth_last, MatrixTest is_matrix, Builder& b) {
  if (side.value->opcode == Opcode::kTranspose) {
    const Dims& permutation = side.value->dimensions;
    Side source = {side.value->operand(0), Pick(permutation, side.batch),
                   Pick(permutation, side.contracting)};
    if (source.free() == Pick(permutation, side.free()) && is_matrix(source)) return source;
  }
  if (is_matrix(side)) return side;
  const int64_t batch = std::ssize(side.batch);
  const Dims free = side.free();
  const Dims order = depth_last ? Join(side.batch, free, side.contracting)
                                : Join(side.batch, side.contracting, free);
  return {b.Transpose(side.value, order), Sequence(batch),
          Sequence(std::ssize(side.contracting), depth_last ? batch + std::ssize(free) : batch)};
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

// Whether f32 holds every partial sum of a product of integers exactly.
bool IsExactInFloat(const Instruction& dot) {
  double bound = static_cast<double>(TermCount(dot));
  for (const Instruction* x : dot.operands) {
    if (!IsInteger(x->type())) return false;
    bound *= std::ldexp(1.0, BitWidth(x->type()) - (IsSigned(x->type()) ? 1 : 0));
  }
  return bound <= 0x1p24 && IsSigned(dot.type()) && BitWidth(dot.type()) >= 32;
}

Instruction* AsMatrices(const Side& lhs, const Side& rhs, Builder& b) {
  const Side left = AsMatrix(lhs, true, Collapses, b);
  return AddDot(left, AsMatrix(rhs, false, Collapses, b), b);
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

bool SuitsBlocking(const Side& lhs, const Side& rhs, double min_products) {
  const auto rows = static_cast<double>(lhs.Count(lhs.free()));
  const auto columns = static_cast<double>(rhs.Count(rhs.free()));
  const auto depth = static_cast<double>(lhs.Count(lhs.contracting));
  return lhs.value->type() != ElementType::kPred && rows > 1 && columns > 1 && depth > 2 &&
         rows * columns * depth >= min_products;
}

// The operands in `type`. The order of the contracting pairs is free, and their own order
// collapses best.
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

Instruction* CanonicalizeForCpu(const Instruction& dot, bool in_kernel, const Tuning& tuning,
                                Module& module, Builder& b) {
  auto [lhs, rhs] = SidesOf(dot);
  const bool blocked =
      !in_kernel &&
      SuitsBlocking(lhs, rhs, static_cast<double>(tuning.min_library_multiplications)) &&
      dot.type() != ElementType::kPred;

  // Narrow floats accumulate in f32. Integers wrap, so any type that is as wide will do.
  ElementType type = dot.type();
  if (IsFloat(type) && BitWidth(type) < 32) type = ElementType::kF32;
  if (IsInteger(type) && blocked) type = IntegerType(std::max(BitWidth(type), 32), true);
  if (blocked && IsExactInFloat(dot)) type = ElementType::kF32;
  std::tie(lhs, rhs) = ConvertedSides(dot, type, b);
  if (!blocked) return b.Convert(AsReduction(lhs, rhs, module, b), dot.type());
  Instruction* product =
      IsComplex(type) ? AsRealMatrices(lhs, rhs, b) : SplitDepth(lhs, rhs, tuning, module, b);
  return b.Convert(product != nullptr ? product : AsMatrices(lhs, rhs, b), dot.type());
}

bool SuitsBlas(const Side& lhs, const Side& rhs, const Tuning& tuning) {
  constexpr int64_t kMaxBatch = 65'535;
  const auto least = static_cast<double>(tuning.min_library_multiplications);
  const int64_t batch = lhs.Count(lhs.batch);
  return batch > 0 && batch <= kMaxBatch &&
         std::max({lhs.Count(lhs.free()), rhs.Count(rhs.free()), lhs.Count(lhs.contracting)}) <=
             INT32_MAX &&
         SuitsBlocking(lhs, rhs,
                       least / static_cast<double>(std::min(batch, tuning.max_counted_batch)));
}

Instruction* CanonicalizeForGpu(const Instruction& dot, bool in_kernel, const Tuning& tuning,
                                Module& module, Builder& b) {
  auto [lhs, rhs] = SidesOf(dot);
  ElementType type =
      IsFloat(dot.type()) && BitWidth(dot.type()) < 32 ? ElementType::kF32 : dot.type();
  const bool for_blas = !in_kernel && SuitsBlas(lhs, rhs, tuning) &&
                        (IsFloat(RealTypeOf(type)) || IsExactInFloat(dot));
  if (for_blas && IsInteger(type)) type = ElementType::kF32;
  // cuBLASLt sums 16-bit floats in f32 by itself.
  const ElementType given = lhs.value->type();
  const bool stays_narrow = for_blas && IsFloat(given) && BitWidth(given) == 16 &&
                            rhs.value->type() == given && type == ElementType::kF32;
  std::tie(lhs, rhs) = ConvertedSides(dot, stays_narrow ? given : type, b);
  if (!for_blas) return b.Convert(AsReduction(lhs, rhs, module, b), dot.type());

  lhs = AsMatrix(lhs, true, IsStrided, b);
  rhs = AsMatrix(rhs, false, IsStrided, b);
  if (stays_narrow && dot.type() == given) type = given;
  Instruction product(Opcode::kDot, dot.shape.WithType(type), {lhs.value, rhs.value});
  product.mutable_attributes().dot = {lhs.batch, rhs.batch, lhs.contracting, rhs.contracting};
  return b.Convert(b.Add(std::move(product)), dot.type());
}

bool CanonicalizeEach(Module& module, const Tuning& tuning,
                      decltype(CanonicalizeForCpu) canonicalize) {
  const std::vector<Computation*> control_list = ControlComputations(module);
  const absl::flat_hash_set<const Computation*> control(control_list.begin(), control_list.end());
  bool changed = false;
  for (Computation* computation : module.PostOrder()) {
    if (!computation->Contains(Opcode::kDot)) continue;
    const bool in_kernel = !control.contains(computation);
    changed |= RewriteEach(*computation, Opcode::kDot, [&](Instruction& dot, Rewriter& b) {
      return canonicalize(dot, in_kernel, tuning, module, b);
    });
    RewriteEach(*computation, Opcode::kTranspose, SwapUnderTranspose);
  }
  return changed;
}

}  // namespace

absl::StatusOr<bool> CanonicalizeDots(Module& module, const PassTuning& tuning) {
  return CanonicalizeEach(module, tuning.products, CanonicalizeForCpu);
}

absl::StatusOr<bool> CanonicalizeGpuDots(Module& module, const PassTuning& tuning) {
  return CanonicalizeEach(module, tuning.products, CanonicalizeForGpu);
}

}  // namespace hlod
