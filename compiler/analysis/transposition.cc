#include "compiler/analysis/transposition.h"

#include <algorithm>

#include "compiler/analysis/stage.h"
#include "compiler/rewrite/patterns.h"

namespace hlod {

int64_t Transposition::contiguous_axis() const {
  return std::ranges::find(operand_strides, 1) - operand_strides.begin();
}

std::optional<Transposition> AsTransposition(const Instruction& instruction) {
  if (instruction.opcode != Opcode::kTranspose || instruction.shape.element_count() == 0)
    return std::nullopt;
  const Dims strides =
      Pick(RowMajorStrides(instruction.operand(0)->shape.dims()), instruction.dimensions);
  Transposition merged;
  for (int64_t dim = 0; dim < instruction.shape.rank(); ++dim) {
    const int64_t size = instruction.shape.dim(dim);
    if (size == 1) continue;
    if (merged.sizes.empty() || merged.operand_strides.back() != size * strides[dim]) {
      merged.sizes.push_back(1);
      merged.operand_strides.push_back(0);
    }
    merged.sizes.back() *= size;
    merged.operand_strides.back() = strides[dim];
  }
  if (merged.sizes.empty() || merged.operand_strides.back() == 1) return std::nullopt;
  return merged;
}

std::optional<Transposition> AsLibraryTransposition(const Instruction& fusion) {
  constexpr int64_t kSideBytes = 32;
  constexpr int64_t kMaxWidth = 8;
  if (!IsLoopFusion(fusion)) return std::nullopt;
  const Instruction* transpose = StripReshapes(fusion.called[0]->root());
  std::optional<Transposition> found = AsTransposition(*transpose);
  if (!found || StripReshapes(transpose->operand(0))->opcode != Opcode::kParameter)
    return std::nullopt;
  const int64_t width = ByteWidth(transpose->type());
  const int64_t side = std::min(found->sizes.back(), found->sizes[found->contiguous_axis()]);
  return width <= kMaxWidth && side * width >= kSideBytes ? found : std::nullopt;
}

}  // namespace hlod
