#include "compiler/passes/canonicalize/split_reductions.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/stage.h"
#include "compiler/rewrite/formula.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

using Tuning = PassTuning::Reductions;

// The dimensions before `dim` are parts as they stand, and `dim` is cut into pieces:
//
//   [4, 1000, 3] => [4, 50 pieces, of 20, 3], which is 200 parts
//
// No two dimensions are merged, since a fused producer would have to divide to take them apart.
struct Cut {
  int64_t dim = 0;
  int64_t piece_size = 1;  // If the pieces come to more than the dimension, it is padded.
};

// Padding costs a comparison for each term, and keeps the parts out of their producers' tiles. So a
// number of pieces that divides `size` is taken if there is one near `wanted`.
int64_t ChoosePieceSize(int64_t size, int64_t wanted, int64_t most, const Tuning& tuning) {
  const int64_t leeway = tuning.max_divisor_distance;
  for (int64_t pieces = wanted; pieces >= std::max(wanted / leeway, std::min<int64_t>(wanted, 2));
       --pieces) {
    if (size % pieces == 0) return size / pieces;
  }
  for (int64_t pieces = wanted + 1; pieces <= std::min(most, wanted * leeway); ++pieces) {
    if (size % pieces == 0) return size / pieces;
  }
  const int64_t piece_size = CeilDiv(size, wanted);
  if (piece_size < leeway * tuning.part_alignment) return piece_size;
  return CeilDiv(piece_size, tuning.part_alignment) * tuning.part_alignment;
}

bool IsVectorTimesMatrix(const Instruction& reduce) {
  const Instruction* input = reduce.operand(0);
  return input->opcode == Opcode::kMultiply &&
         std::ranges::count(input->operands, Opcode::kBroadcast, &Instruction::opcode) > 0;
}

// A vector times a wide matrix has no producer to share tiles with, so its parts are only for the
// threads, which may share its columns instead.
int64_t MostParts(const Instruction& reduce, int64_t rows, const Tuning& tuning) {
  const int64_t columns = reduce.shape.element_count();
  const int64_t elements = reduce.operand(0)->shape.element_count();
  // A pinned sum must be cut as its twin is, whatever its operand looks like here.
  if (!reduce.pinned && !IsVectorTimesMatrix(reduce)) return tuning.max_parts;
  if (!reduce.pinned && columns >= tuning.min_shared_columns &&
      elements >= tuning.min_streamed_elements) {
    int64_t parts =
        std::min(rows / tuning.min_streamed_rows,
                 CeilDiv(tuning.streamed_tasks, CeilDiv(columns, tuning.panel_columns)));
    if (elements < tuning.min_elements_of_many_parts) parts = std::min(parts, kMaxUnrolledTerms);
    parts = static_cast<int64_t>(std::bit_floor<uint64_t>(parts));
    return std::max(parts, CeilDiv(rows, tuning.max_streamed_rows));
  }
  const int64_t min_columns =
      rows < tuning.many_rows ? tuning.min_shared_columns : tuning.min_shared_columns_of_many_rows;
  return columns >= min_columns ? 1 : tuning.max_parts;
}

// `leading` holds the sizes of the reduced dimensions that come before all others.
std::optional<Cut> ChooseCut(const Instruction& reduce, DimSpan leading, const Tuning& tuning) {
  const int64_t most = std::min(Product(leading), TermCount(reduce) / tuning.min_part_terms);
  const int64_t wanted =
      std::min({MostParts(reduce, Product(leading), tuning), most,
                reduce.operand(0)->shape.element_count() / tuning.min_part_elements});
  if (wanted < 2) return std::nullopt;
  Cut cut;
  int64_t outer = 1;
  while (outer * leading[cut.dim] < wanted) outer *= leading[cut.dim++];
  cut.piece_size = ChoosePieceSize(leading[cut.dim], wanted / outer, most / outer, tuning);
  return cut;
}

Instruction* Split(const Instruction& reduce, const Tuning& tuning, Module& module, Builder& b) {
  const Shape& shape = reduce.operand(0)->shape;
  const std::optional<Opcode> opcode = AsCommutativeReducer(*reduce.called[0]);
  if (!opcode || shape.element_count() < tuning.min_elements) return nullptr;

  auto is_reduced = [&](int64_t dim) { return std::ranges::count(reduce.dimensions, dim) > 0; };
  Dims leading;
  for (int64_t dim = 0; dim < shape.rank() && (is_reduced(dim) || shape.dim(dim) == 1); ++dim)
    leading.push_back(shape.dim(dim));

  // Partial results must not round more than the whole would.
  const ElementType type = WideTypeOf(shape.type());
  const std::optional<Literal> identity = IdentityOf(*opcode, type);
  const std::optional<Cut> cut = ChooseCut(reduce, leading, tuning);
  if (!cut || !identity) return nullptr;

  Instruction* start = b.Constant(*identity);
  Instruction* parts =
      b.CutDimension(b.Convert(reduce.operand(0), type), cut->dim, cut->piece_size, start);
  Dims within_part = {cut->dim + 1};
  for (int64_t dim = cut->dim + 1; dim < shape.rank(); ++dim) {
    if (is_reduced(dim)) within_part.push_back(dim + 1);
  }
  Computation* reducer = AddReducer(module, *opcode, type);
  Instruction* partial = b.Reduce(parts, start, within_part, reducer);
  Instruction* total =
      b.Reduce(partial, b.Convert(reduce.operand(1), type), Sequence(cut->dim + 1), reducer);
  return b.Reshape(b.Convert(total, shape.type()), reduce.shape.dims());
}

}  // namespace

absl::StatusOr<bool> SplitReductions(Module& module, const PassTuning& tuning) {
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) {
    auto may_change = [&](const Instruction* x) {
      return x->opcode == Opcode::kReduce &&
             x->operand(0)->shape.element_count() >= tuning.reductions.min_elements;
    };
    if (std::ranges::none_of(computation->callers_and_effects(), may_change)) continue;
    changed |= RewriteEach(*computation, Opcode::kReduce, [&](Instruction& x, Rewriter& b) {
      return Split(x, tuning.reductions, module, b);
    });
  }
  return changed;
}

}  // namespace hlod
