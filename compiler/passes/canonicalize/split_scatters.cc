#include "compiler/passes/canonicalize/split_scatters.h"

#include <algorithm>
#include <bit>
#include <optional>

#include "compiler/analysis/call_graph.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

using Tuning = PassTuning::Scatters;

// How much of the updates' first dimension each part takes.
int64_t ChoosePartSize(const Instruction& scatter, const Tuning& tuning) {
  const Shape& destination = scatter.shape;
  const Shape& updates = scatter.operand(2)->shape;
  const int64_t size = updates.dim(0);
  const int64_t windows = WindowCount(scatter);
  if (destination.element_count() == 0) return size;
  const int64_t work =
      updates.element_count() + std::min(windows, INT64_MAX >> 8) * tuning.placing_work;
  int64_t wanted = std::min({tuning.max_parts, size, windows / tuning.min_part_windows,
                             tuning.max_partial_bytes / destination.byte_size(),
                             work / tuning.min_work_per_element / destination.element_count()});
  if (wanted < 2) return size;
  wanted = static_cast<int64_t>(std::bit_floor<uint64_t>(wanted));  // Threads get equal shares.
  // Padding costs a comparison for each update, so a nearby divisor is better.
  for (int64_t parts = wanted; 2 * parts > wanted; parts -= 2) {
    if (size % parts == 0) return size / parts;
  }
  return CeilDiv(size, wanted);
}

Instruction* Split(const Instruction& scatter, const Tuning& tuning, Module& module, Builder& b) {
  IndexingDims dims = scatter.attributes().indexing;
  const Shape& shape = scatter.shape;
  const bool leads_with_windows = dims.index_vector_dim != 0 && !std::ranges::count(dims.window, 0);
  if (!shape.is_array() || !leads_with_windows || !dims.operand_batching.empty()) return nullptr;
  // Narrow floats round at each update, which makes their order plain to see.
  if (IsFloat(shape.type()) && BitWidth(shape.type()) < 32) return nullptr;
  const std::optional<Opcode> opcode = AsCommutativeReducer(*scatter.called[0]);
  const std::optional<Literal> identity = opcode ? IdentityOf(*opcode, shape.type()) : std::nullopt;
  Instruction* updates = scatter.operand(2);
  if (!identity || updates->type() != shape.type() || updates->shape.rank() == 0) return nullptr;
  const int64_t part_size = ChoosePartSize(scatter, tuning);
  if (part_size == updates->shape.dim(0)) return nullptr;

  for (Dims* list : {&dims.window, &dims.collapsed, &dims.index_map}) {
    for (int64_t& dim : *list) ++dim;
  }
  ++dims.index_vector_dim;
  dims.operand_batching = dims.indices_batching = {0};

  // The updates that complete the last part are identities, so they may land anywhere.
  Instruction* start = b.Constant(*identity);
  Instruction* indices = scatter.operand(1);
  indices = b.CutDimension(indices, 0, part_size, b.Int(indices->type(), 0));
  updates = b.CutDimension(updates, 0, part_size, start);
  Instruction* empty = b.Broadcast(start, Join({updates->shape.dim(0)}, shape.dims()));
  Instruction batch(Opcode::kScatter, empty->shape, {empty, indices, updates});
  batch.mutable_attributes().indexing = dims;
  batch.called = scatter.called;
  Instruction* total =
      b.Reduce(b.Add(std::move(batch)), start, {0}, AddReducer(module, *opcode, shape.type()));
  return b.Binary(*opcode, scatter.operand(0), total);
}

}  // namespace

absl::StatusOr<bool> SplitScatters(Module& module, const PassTuning& tuning) {
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) {
    changed |= RewriteEach(*computation, Opcode::kScatter, [&](Instruction& x, Rewriter& b) {
      return Split(x, tuning.scatters, module, b);
    });
  }
  return changed;
}

}  // namespace hlod
