#include "compiler/passes/share_stages.h"

#include <algorithm>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/hash/hash.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/stage.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

// A smaller array may live in registers, which only a constant index can address.
constexpr int64_t kMinIndexedBytes = 257;

// By id: the scalar constants and the slices whose values generated code gains little from knowing.
std::vector<bool> Candidates(const Computation& fused) {
  std::vector<bool> chosen(fused.size());
  for (const Instruction* each : fused.instructions()) {
    auto is_unit = [](const SliceDim& range) { return range.stride == 1; };
    chosen[each->id] = each->opcode == Opcode::kSlice
                           ? each->operand(0)->opcode == Opcode::kParameter &&
                                 each->operand(0)->shape.byte_size() >= kMinIndexedBytes &&
                                 std::ranges::all_of(each->attributes().slice, is_unit)
                           : each->opcode == Opcode::kConstant && each->shape.rank() == 0;
    const bool indexes =
        each->opcode == Opcode::kDynamicSlice || each->opcode == Opcode::kDynamicUpdateSlice;
    const bool divides = each->opcode == Opcode::kDivide || each->opcode == Opcode::kRemainder;
    const bool needs_values = (indexes && each->operand(0)->shape.byte_size() < kMinIndexedBytes) ||
                              (divides && IsInteger(each->type()));
    for (const Instruction* operand : each->operands) {
      if (needs_values)
        chosen[(operand->opcode == Opcode::kBroadcast ? operand->operand(0) : operand)->id] = false;
    }
  }
  return chosen;
}

// Equal for fusions that might share a kernel. A collision only lifts a constant needlessly.
std::pair<size_t, int64_t> StructureOf(const Computation& fused) {
  size_t hash = 0;
  for (const Instruction* each : fused.instructions()) {
    hash = absl::HashOf(hash, each->opcode, each->type(), each->shape.dims(), each->dimensions);
    for (const Instruction* operand : each->operands) hash = absl::HashOf(hash, operand->id);
  }
  return {hash, fused.size()};
}

// By id, one bit for a constant or for each dimension of a slice: whether the fusions differ there.
std::vector<uint64_t> Differences(const std::vector<const Computation*>& group) {
  const std::vector<bool> candidates = Candidates(*group[0]);
  std::vector<uint64_t> differences(candidates.size());
  for (const Instruction* model : group[0]->instructions()) {
    if (!candidates[model->id]) continue;
    for (const Computation* fused : group) {
      const Instruction* other = fused->instructions()[model->id];
      if (other->opcode != model->opcode || other->shape != model->shape) return {};
      if (model->opcode == Opcode::kConstant && other->literal() != model->literal())
        differences[model->id] = 1;
      for (size_t dim = 0; dim < model->attributes().slice.size(); ++dim) {
        const SliceDim& range = other->attributes().slice[dim];
        if (range.stride != 1) return {};
        if (range.start != model->attributes().slice[dim].start)
          differences[model->id] |= uint64_t{1} << dim;
      }
    }
  }
  return std::ranges::any_of(differences, std::identity()) ? differences : std::vector<uint64_t>();
}

void Lift(Instruction& fusion, const std::vector<uint64_t>& differences, Builder& outside) {
  Rewrite(*fusion.called[0], [&](Instruction& each, Rewriter& inside) -> Instruction* {
    auto operand = [&](const Literal& value) {
      fusion.operands.push_back(outside.Constant(value));
      return inside.Parameter(fusion.operand_count() - 1, value.shape());
    };
    if (differences[each.id] == 0) return nullptr;
    if (each.opcode == Opcode::kConstant) return operand(each.literal());
    std::vector<Instruction*> starts;
    for (const SliceDim& range : each.attributes().slice) {
      const Literal start = Literal::FromInt(ElementType::kS64, range.start);
      starts.push_back((differences[each.id] >> starts.size() & 1) != 0 ? operand(start)
                                                                        : inside.Constant(start));
    }
    return inside.DynamicSlice(each.operand(0), starts, each.shape.dims());
  });
}

}  // namespace

absl::StatusOr<bool> ShareStages(Module& module) {
  const std::vector<Computation*> computations = ControlComputations(module);
  absl::flat_hash_map<std::pair<size_t, int64_t>, std::vector<const Computation*>> groups;
  for (const Computation* computation : computations) {
    for (const Instruction* each : computation->instructions()) {
      if (IsLoopFusion(*each)) groups[StructureOf(*each->called[0])].push_back(each->called[0]);
    }
  }
  absl::flat_hash_map<const Computation*, std::vector<uint64_t>> lifted;
  for (const auto& [structure, group] : groups) {
    const std::vector<uint64_t> differences =
        group.size() > 1 ? Differences(group) : std::vector<uint64_t>();
    for (const Computation* fused : group) {
      if (!differences.empty()) lifted[fused] = differences;
    }
  }
  if (lifted.empty()) return false;
  for (Computation* computation : computations) {
    RewriteEach(*computation, Opcode::kFusion, [&](Instruction& fusion, Rewriter& b) {
      if (const auto found = lifted.find(fusion.called[0]); found != lifted.end())
        Lift(fusion, found->second, b);
      return nullptr;
    });
  }
  return true;
}

}  // namespace hlod
