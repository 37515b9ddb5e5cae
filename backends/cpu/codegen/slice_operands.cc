#include "backends/cpu/codegen/slice_operands.h"

#include <algorithm>
#include <optional>

#include "compiler/rewrite/builder.h"

namespace hlod::cpu {
namespace {

std::optional<SlicedFusion::Slice> AsContiguous(const Instruction& slice,
                                                const std::vector<bool>& in_tile) {
  if (slice.opcode != Opcode::kSlice) return std::nullopt;
  const Instruction* source = slice.operand(0);
  const Shape& whole = source->shape;
  while (source->opcode == Opcode::kReshape) source = source->operand(0);
  if (source->opcode != Opcode::kParameter || in_tile[source->number]) return std::nullopt;
  int64_t offset = 0;
  bool started = false;
  for (int64_t dim = 0; dim < whole.rank(); ++dim) {
    const SliceDim& range = slice.attributes().slice[dim];
    const int64_t size = slice.shape.dim(dim);
    if ((started && size != whole.dim(dim)) || (size > 1 && range.stride > 1)) return std::nullopt;
    started |= size > 1;
    offset = offset * whole.dim(dim) + range.start;
  }
  return SlicedFusion::Slice{source->number, offset * ByteWidth(whole.type())};
}

}  // namespace

std::shared_ptr<const SlicedFusion> SliceOperands(const Instruction& fusion,
                                                  const std::vector<bool>& in_tile) {
  const Computation& original = *fusion.called[0];
  auto is_contiguous = [&](const Instruction* each) {
    return AsContiguous(*each, in_tile).has_value();
  };
  if (std::ranges::none_of(original.instructions(), is_contiguous)) return nullptr;
  const std::shared_ptr<SlicedFusion> sliced(new SlicedFusion{.fusion = fusion});
  Builder b(sliced->fused);
  std::vector<Instruction*> values;
  for (const Instruction* each : original.instructions()) {
    if (const std::optional<SlicedFusion::Slice> slice = AsContiguous(*each, in_tile)) {
      values.push_back(b.Parameter(sliced->fusion.operand_count(), each->shape));
      sliced->fusion.operands.push_back(values.back());
      sliced->slices.push_back(*slice);
      continue;
    }
    Instruction::List operands;
    for (const Instruction* operand : each->operands) operands.push_back(values[operand->id]);
    values.push_back(b.Clone(*each, operands));
  }
  sliced->fused.set_root(values[original.root()->id]);
  sliced->fusion.called = {&sliced->fused};
  return sliced;
}

}  // namespace hlod::cpu
