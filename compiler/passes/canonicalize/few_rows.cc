#include "compiler/passes/canonicalize/few_rows.h"

#include <vector>

namespace hlod::dot_forms {
namespace {

// Whether the matrix is made, element by element, from a narrower array or a part of a larger one.
bool IsReadIndirectly(const Instruction* matrix) {
  constexpr size_t kMaxVisited = 12;
  std::vector<const Instruction*> sources = {matrix};
  for (size_t i = 0; i < sources.size() && i < kMaxVisited; ++i) {
    const Instruction& x = *sources[i];
    if (x.opcode == Opcode::kDynamicSlice) return true;
    if (x.opcode == Opcode::kConvert && BitWidth(x.operand(0)->type()) < BitWidth(x.type()))
      return true;
    if (IsElementwise(x.opcode) || x.opcode == Opcode::kReshape || x.opcode == Opcode::kTranspose)
      sources.insert(sources.end(), x.operands.begin(), x.operands.end());
  }
  return false;
}

bool Suits(const Side& rows, const Side& matrix, const PassTuning::Products& tuning) {
  const int64_t count = rows.Count(rows.free());
  const int64_t elements = matrix.value->shape.element_count();
  const ElementType type = matrix.value->type();
  if (IsComplex(type) || elements < tuning.min_streamed_elements ||
      matrix.Count(matrix.free()) < tuning.min_columns_per_row * count) {
    return false;
  }
  if (IsFloat(type) && IsReadIndirectly(matrix.value)) return count <= tuning.max_few_rows;
  // A kernel multiplies integers one to a lane, and the library two or four.
  return count <= tuning.max_very_few_rows / (IsInteger(type) ? 2 : 1);
}

// Rows that lie a multiple of 2 KiB apart would evict each other from the L1 cache.
Instruction* Staggered(Instruction* list, Builder& b) {
  constexpr int64_t kCriticalBytes = 2048;
  constexpr int64_t kLineBytes = 64;
  constexpr int64_t kMaxRowsInOneSet = 4;
  const int64_t width = ByteWidth(list->type());
  const Dims& sizes = list->shape.dims();
  if (sizes.back() * width % kCriticalBytes != 0 || sizes[sizes.size() - 2] <= kMaxRowsInOneSet)
    return list;
  std::vector<PadDim> padding(sizes.size());
  padding.back().high = kLineBytes / width;
  return b.Pad(list, b.Int(list->type(), 0), padding);
}

// The result's dimensions are the batch, the free ones of `rows`, and those of `matrix`.
Instruction* ByRow(const Side& rows, const Side& matrix, Module& module, Builder& b) {
  const Dims batch = Pick(rows.sizes(), rows.batch);
  const Dims depth = Pick(rows.sizes(), rows.contracting);
  const Dims columns = Pick(matrix.sizes(), matrix.free());
  const int64_t count = rows.Count(rows.free());
  const int64_t row_dim = std::ssize(batch);
  const int64_t terms = Product(depth);
  Instruction* list = b.Transpose(rows.value, Join(rows.batch, rows.free(), rows.contracting));
  list = Staggered(b.Reshape(list, Join(batch, {count, terms})), b);
  list = b.SliceInDim(list, row_dim + 1, {0, terms});
  const Side source = Untransposed(matrix, b);
  std::vector<Instruction*> results;
  for (int64_t i = 0; i < count; ++i) {
    const Side row = {b.Reshape(b.SliceInDim(list, row_dim, {i, i + 1}), Join(batch, depth)),
                      Sequence(row_dim), Sequence(std::ssize(depth), row_dim)};
    results.push_back(b.Reshape(AsReduction(row, source, module, b), Join(batch, {1}, columns)));
  }
  return b.Reshape(b.Concatenate(results, row_dim),
                   Join(batch, Pick(rows.sizes(), rows.free()), columns));
}

}  // namespace

Instruction* AsReductionsByRow(const Side& lhs, const Side& rhs, const PassTuning::Products& tuning,
                               Module& module, Builder& b) {
  if (Suits(lhs, rhs, tuning)) return ByRow(lhs, rhs, module, b);
  if (!Suits(rhs, lhs, tuning)) return nullptr;
  const int64_t batch = std::ssize(lhs.batch);
  const int64_t left = std::ssize(lhs.free());
  const int64_t right = std::ssize(rhs.free());
  return b.Transpose(ByRow(rhs, lhs, module, b),
                     Join(Sequence(batch), Sequence(left, batch + right), Sequence(right, batch)));
}

}  // namespace hlod::dot_forms
