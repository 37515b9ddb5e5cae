#include "compiler/passes/loops/update_rows.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/loop_analysis.h"
#include "compiler/analysis/use_table.h"
#include "compiler/passes/loops/loop_rewrite.h"
#include "compiler/passes/loops/stacks.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

using enum Opcode;

// write = update(…, reshape(change), …), and change = update(reshape(read), …).
struct ChangedRow {
  Instruction* read;
  Instruction* change;
  Instruction* write;
};

Dims WithoutOnes(Dims sizes) {
  sizes.erase(std::ranges::remove(sizes, 1).begin(), sizes.end());
  return sizes;
}

// Whether `write` puts its row where `read` took one from. A row has all of a dimension or one
// element of it.
bool HaveOnePlace(const Instruction& read, const Instruction& write) {
  const Shape& whole = read.operand(0)->shape;
  if (whole != write.shape || read.shape != write.operand(1)->shape) return false;
  for (int64_t dim = 0; dim < whole.rank(); ++dim) {
    if (read.shape.dim(dim) == whole.dim(dim)) continue;
    const Instruction* start = write.operand(2 + dim);
    const bool is_same = read.opcode == kDynamicSlice
                             ? read.operand(1 + dim) == start
                             : AsSplat(start) != nullptr &&
                                   AsSplat(start)->GetInt(0) == read.attributes().slice[dim].start;
    if (read.shape.dim(dim) != 1 || !is_same) return false;
  }
  return true;
}

// Only the change may use the old row: any other user would need it after it is overwritten.
std::optional<ChangedRow> AsChangedRow(Instruction* write, const UseTable& uses) {
  if (write->opcode != kDynamicUpdateSlice) return std::nullopt;
  Instruction* change = write->operand(1);
  while (change->opcode == kReshape) change = change->operand(0);
  if (change->opcode != kDynamicUpdateSlice) return std::nullopt;
  Instruction* read = change->operand(0);
  while (read->opcode == kReshape && uses.UsersOf(read).size() == 1) read = read->operand(0);
  if ((read->opcode != kDynamicSlice && read->opcode != kSlice) || uses.UsersOf(read).size() > 1 ||
      WithoutOnes(read->shape.dims()) != WithoutOnes(change->shape.dims()) ||
      !HaveOnePlace(*read, *write)) {
    return std::nullopt;
  }
  return ChangedRow{read, change, write};
}

// No iteration has written a row of the stack before the one that reads it.
bool StartStacksAsInputs(Loop& loop) {
  const std::vector<int64_t> stacks = FindStacks(loop);
  if (stacks.empty()) return false;
  const UseTable uses(loop.body());
  const std::vector<bool> passed = PassedThroughElements(loop.instruction());
  Instruction::List initial = loop.instruction().operand(0)->operands;
  bool changed = false;
  for (const int64_t stack : stacks) {
    const std::optional<ChangedRow> row = AsChangedRow(loop.next(stack), uses);
    const std::optional<int64_t> input = row ? StateElementOf(row->read->operand(0)) : std::nullopt;
    if (!row || !input || !passed[*input]) continue;
    initial[stack] = initial[*input];
    row->read->operands[0] = row->write->operand(0);
    changed = true;
  }
  if (!changed) return false;
  // The state's elements may now be read earlier than they were.
  std::vector<Instruction*> order = loop.body().instructions();
  std::ranges::stable_partition(
      order, [](const Instruction* x) { return x->opcode == kParameter || StateElementOf(x); });
  Reorder(loop.body(), order);
  loop.SetState(initial, Instruction::List(loop.body().root()->operands));
  return true;
}

// The change, made to the whole array.
Instruction* ChangeInPlace(const Instruction& read, const Instruction& change, Builder& b) {
  constexpr ElementType kIndex = ElementType::kS64;
  const Shape& row = read.shape;
  Instruction* array = read.operand(0);
  Dims sizes(row.rank(), 1);
  Instruction::List starts;
  for (int64_t dim = 0, inner = 0; dim < row.rank(); ++dim) {
    if (row.dim(dim) == 1) {
      starts.push_back(read.opcode == kSlice ? b.Int(kIndex, read.attributes().slice[dim].start)
                                             : read.operand(1 + dim));
      continue;
    }
    while (change.shape.dim(inner) == 1) ++inner;
    sizes[dim] = change.operand(1)->shape.dim(inner);
    starts.push_back(change.operand(2 + inner++));
  }
  for (Instruction*& start : starts) {
    if (start->type() == ElementType::kU64)
      start = b.Binary(kMinimum, start, b.Int(start->type(), INT64_MAX));
    start = b.Convert(start, kIndex);
  }
  return b.DynamicUpdateSlice(array, b.Reshape(change.operand(1), sizes), starts);
}

bool MergeUpdates(Computation& computation) {
  if (!computation.Contains(kDynamicUpdateSlice)) return false;
  const UseTable uses(computation);
  absl::flat_hash_map<const Instruction*, int32_t> ids_of_reads;        // By change.
  absl::flat_hash_map<const Instruction*, const Instruction*> changes;  // By write.
  for (Instruction* each : computation.instructions()) {
    const std::optional<ChangedRow> row = AsChangedRow(each, uses);
    // The change may not be another row's write, as with rows of rows.
    if (row && row->read->operand(0) == each->operand(0) && !changes.contains(row->change) &&
        uses.UsersOf(each->operand(0)).size() == 2 && each->shape.element_count() > 0 &&
        ids_of_reads.try_emplace(row->change, row->read->id).second) {
      changes[each] = row->change;
    }
  }
  if (changes.empty()) return false;
  absl::flat_hash_map<const Instruction*, Instruction*> merged;  // By change.
  return Rewrite(computation, [&](Instruction& x, Rewriter& b) -> Instruction* {
    if (const auto write = changes.find(&x); write != changes.end()) return merged[write->second];
    const auto change = ids_of_reads.find(&x);
    if (change == ids_of_reads.end()) return nullptr;
    const Instruction& read = *b.ValueOf(change->second);
    Instruction::List operands = read.operands;
    operands[0] = merged[&x] = ChangeInPlace(read, x, b);
    return b.Reshape(b.Clone(read, operands), x.shape.dims());
  });
}

}  // namespace

absl::StatusOr<bool> UpdateRowsInPlace(Module& module) {
  bool changed = RewriteLoopsIfAny(kDynamicUpdateSlice, module, StartStacksAsInputs);
  for (Computation* computation : ControlComputations(module))
    changed |= MergeUpdates(*computation);
  return changed;
}

}  // namespace hlod
