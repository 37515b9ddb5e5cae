#include "compiler/passes/fusion/fuse_tiles.h"

#include <algorithm>
#include <numeric>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/flat_hash_set.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/library_calls.h"
#include "compiler/analysis/locality.h"
#include "compiler/analysis/matrix_product.h"
#include "compiler/analysis/ordered_graph.h"
#include "compiler/analysis/stage.h"
#include "compiler/analysis/transposition.h"
#include "compiler/passes/fusion/outline.h"

namespace hlod {
namespace {

using Tuning = PassTuning::Tiles;

using Group = TileGroup;
using Edge = TileGroup::Edge;

// Whether it is costly enough for the threads of a large machine, but has too few tiles for them.
bool StarvesThreads(const Group& group, const Tuning& tuning) {
  return std::min(group.limit, group.parts) < tuning.min_count_if_costly &&
         group.work >= static_cast<double>(tuning.costly_work);
}

// The fewest leading rows that give each of `tiles` several, so that the tiles come out nearly
// equal and no kernel has to divide a position to find its row.
int64_t PartsForUnevenTiles(const Group& group, int64_t tiles, const Tuning& tuning) {
  int64_t rows = 1;
  for (const int64_t size : LeafSizes(*group.operations[0])) {
    rows *= size;
    if (std::gcd(rows, group.parts) >= tuning.min_parts_per_tile * tiles)
      return std::gcd(rows, group.parts);
  }
  return group.parts;
}

// Has one tile where tiling would not pay.
Tiling ChooseTiling(const Group& group, const Tuning& tuning) {
  const auto for_threads = static_cast<int64_t>(
      std::min(group.work / static_cast<double>(tuning.work), static_cast<double>(tuning.ample)));
  const int64_t most = std::min({group.limit, group.parts, tuning.max_count});
  const int64_t for_cache = std::max({group.bytes / tuning.bytes, for_threads, int64_t{2}});
  const int64_t wanted = std::min(for_cache, most);
  if (wanted < 2) return {1};

  // The nearest divisor, preferring fewer tiles. A few odd ones would not share out well.
  auto suits = [&](int64_t tiles) {
    return group.parts % tiles == 0 && group.bytes / tiles <= tuning.max_bytes;
  };
  const int64_t fewest =
      std::max<int64_t>(std::min(for_cache / tuning.max_fewer, wanted / 2 + 1), 2);
  for (int64_t tiles = wanted; tiles >= fewest; --tiles) {
    if (suits(tiles) && (tiles % 2 == 0 || tiles >= tuning.min_odd_count)) return {tiles};
  }
  for (int64_t tiles = wanted; tiles <= std::min(most, tuning.max_more * wanted); ++tiles) {
    if (suits(tiles)) return {tiles};
  }
  const int64_t parts = PartsForUnevenTiles(group, wanted, tuning);
  int64_t parts_per_tile = CeilDiv(parts, wanted);
  if (parts_per_tile > tuning.min_parts_per_tile * tuning.vector_parts)
    parts_per_tile = CeilDiv(parts_per_tile, tuning.vector_parts) * tuning.vector_parts;
  const Tiling tiling = Tiling::Uneven(parts, parts_per_tile);
  return tiling.ShareOf(group.bytes) <= tuning.max_bytes ? tiling : Tiling{1};
}

void LimitTilesOfProduct(const Instruction& operation, const Tuning& tuning, Group& group) {
  const MatrixProduct product = *AsMatrixProduct(operation);
  const Shape& right = operation.operand(1)->shape;
  const bool is_narrow = right.type() != operation.type();
  const bool is_small = right.byte_size() / product.batch_size() <= tuning.max_kept_bytes;
  int64_t min_rows = tuning.min_matrix_rows;
  if (is_small && !is_narrow) min_rows = tuning.min_matrix_rows_if_kept;
  if (!is_small && is_narrow) min_rows = tuning.min_narrow_rows;
  if (AllowsWinograd(operation)) {
    min_rows = tuning.min_winograd_rows;
    group.parts = operation.shape.dim(0);  // It takes whole images.
  }
  group.limit = product.batch_size() * std::max<int64_t>(product.rows() / min_rows, 1);
  if (StarvesThreads(group, tuning)) group.parts = 1;  // Alone, it is shared out by columns too.
}

// A tile of a transpose's result must be deep enough to use the cache lines that it reads. If that
// makes it large, the runtime's routine is faster than a kernel.
void LimitTilesOfTransposes(const Instruction& fusion, const Tuning& tuning, Group& group) {
  for (const Instruction* each : fusion.called[0]->instructions()) {
    const std::optional<Transposition> found = AsTransposition(*each);
    if (!found || each->shape.element_count() < ElementCount(fusion)) continue;
    const int64_t axis = found->contiguous_axis();
    const int64_t lines = found->sizes[axis] * ByteWidth(each->type()) / tuning.line_bytes;
    const int64_t tiles = Product(DimSpan(found->sizes).first(axis)) * std::max<int64_t>(lines, 1);
    if (lines > 0) group.limit = std::min(group.limit, tiles);
    if (each->shape.byte_size() / tiles > tuning.bytes && AsLibraryTransposition(fusion))
      group.parts = 1;
  }
}

class CpuTiles final : public TilePolicy {
 public:
  explicit CpuTiles(const Tuning& tuning) : TilePolicy(tuning.min_bytes), tuning_(tuning) {}

  bool Takes(const Instruction& operation) const override {
    return IsLoopFusion(operation) || IsMatrixProduct(operation);
  }

  void Limit(Group& group) const override {
    const Instruction& operation = *group.operations[0];
    (IsMatrixProduct(operation) ? LimitTilesOfProduct : LimitTilesOfTransposes)(operation, tuning_,
                                                                                group);
  }

  Tiling Choose(const Group& group) const override {
    return StarvesThreads(group, tuning_) ? Tiling{1} : ChooseTiling(group, tuning_);
  }

 private:
  const Tuning& tuning_;
};

Group GroupOf(Instruction* operation, const PassTuning& tuning) {
  const Locality locality = LocalityOf(*operation);
  Group group = {.operations = {operation},
                 .parts = locality.parts,
                 .work = EstimateWork(*operation, tuning.costs)};
  for (const Shape& leaf : operation->shape.Leaves())
    group.bytes = std::max(group.bytes, leaf.byte_size());
  for (int64_t i = 0; i < operation->operand_count(); ++i) {
    const Instruction* operand = operation->operand(i);
    group.inputs.push_back({ProducerOf(operand), locality.operand_parts[i]});
    if (locality.operand_parts[i] > 1)
      group.bytes = std::max(group.bytes, operand->shape.byte_size());
  }
  return group;
}

class TileFuser {
 public:
  TileFuser(Computation& computation, const TilePolicy& policy, const PassTuning& tuning)
      : computation_(computation),
        policy_(policy),
        tuning_(tuning),
        graph_(static_cast<int32_t>(computation.size())) {}

  bool Merge(const SideEffects& effects);
  std::vector<OutlineStep> Steps();

 private:
  // A reshape or get-tuple-element of a group's result travels with it.
  int32_t NodeOf(const Instruction* value) {
    const Instruction* producer = ProducerOf(value);
    const bool tileable = IsLoopFusion(*producer) || IsMatrixProduct(*producer);
    return graph_.Find(tileable ? producer->id : value->id);
  }
  void NoteUses();
  bool WouldRaisePeak(const Group& merged) const;
  bool TryMerge(int32_t a, int32_t b, const Instruction& value);
  bool IsTiled(int32_t node) const;

  Computation& computation_;
  const TilePolicy& policy_;
  const PassTuning& tuning_;
  OrderedGraph graph_;
  absl::flat_hash_map<int32_t, Group> groups_;

  // Times are the earliest possible, so they do not depend on the order of the instructions.
  struct Uses {
    int32_t made = 0;
    int32_t last = 0;
    bool escapes = false;  // Some user needs the whole value, so it can never stay in a tile.
  };
  std::vector<Uses> uses_;  // By id.
};

void TileFuser::NoteUses() {
  uses_.resize(computation_.size());
  for (const Instruction* user : computation_.instructions()) {
    if (ProducerOf(user) != user) continue;
    int32_t& time = uses_[user->id].made;
    for (const Instruction* operand : user->operands)
      time = std::max(time, uses_[ProducerOf(operand)->id].made + 1);
    const auto group = groups_.find(user->id);
    for (int64_t i = 0; i < user->operand_count(); ++i) {
      Uses& uses = uses_[ProducerOf(user->operand(i))->id];
      uses.last = std::max(uses.last, time);
      uses.escapes |= group == groups_.end() || group->second.inputs[i].parts == 1;
    }
  }
}

// All results of a group are live at its end. Without it, some would be dead by then, as are the
// gradients of a network's later layers when it reaches the first.
bool TileFuser::WouldRaisePeak(const Group& merged) const {
  int32_t end = 0;
  for (const Instruction* each : merged.operations) end = std::max(end, uses_[each->id].made);
  int64_t prolonged = 0;
  for (const Instruction* each : merged.operations) {
    if (uses_[each->id].escapes && uses_[each->id].last < end) prolonged += each->shape.byte_size();
  }
  return prolonged > std::max(tuning_.tiles.max_prolonged_bytes, merged.bytes);
}

bool TileFuser::TryMerge(int32_t a, int32_t b, const Instruction& value) {
  if (a == b || !groups_.contains(a) || !groups_.contains(b)) return false;
  const Group& first = groups_.at(a);
  const Group& second = groups_.at(b);
  if (!policy_.Follows(value, std::max(first.bytes, second.bytes))) return false;
  if (std::ssize(first.operations) + std::ssize(second.operations) > tuning_.tiles.max_operations)
    return false;
  Group merged = {.parts = std::gcd(first.parts, second.parts),
                  .limit = std::min(first.limit, second.limit),
                  .bytes = std::max(first.bytes, second.bytes),
                  .work = first.work + second.work};
  for (const Group* group : {&first, &second}) {
    merged.operations.insert(merged.operations.end(), group->operations.begin(),
                             group->operations.end());
    for (const Edge& edge : group->inputs) {
      const int32_t source = graph_.Find(edge.producer->id);
      if (source == a || source == b) {
        merged.parts = std::gcd(merged.parts, edge.parts);
      } else {
        merged.inputs.push_back(edge);
      }
    }
  }
  if (WouldRaisePeak(merged) || policy_.Choose(merged).count == 1 || !graph_.TryMerge(a, b)) {
    return false;
  }
  groups_.erase(a);
  groups_.erase(b);
  groups_[graph_.Find(a)] = std::move(merged);
  return true;
}

bool TileFuser::IsTiled(int32_t node) const {
  const auto found = groups_.find(node);
  return found != groups_.end() && found->second.operations.size() > 1;
}

bool TileFuser::Merge(const SideEffects& effects) {
  std::vector<Instruction*> candidates;
  for (Instruction* each : computation_.instructions()) {
    if (!policy_.Takes(*each)) continue;
    Group group = GroupOf(each, tuning_);
    policy_.Limit(group);
    if (group.parts == 1) continue;
    if (group.bytes >= policy_.min_bytes()) candidates.push_back(each);
    groups_[each->id] = std::move(group);
  }
  if (candidates.empty()) return false;
  NoteUses();

  const Instruction* last_effect = nullptr;
  for (const Instruction* each : computation_.instructions()) {
    for (const Instruction* operand : each->operands)
      graph_.TryAddEdge(NodeOf(operand), NodeOf(each));
    if (!effects.Has(*each)) continue;
    if (last_effect != nullptr) graph_.TryAddEdge(last_effect->id, each->id);
    last_effect = each;
  }

  // The largest values gain most from staying in cache, so they choose first.
  std::vector<std::pair<const Instruction*, const Instruction*>> uses;
  for (const Instruction* user : candidates) {
    for (const Instruction* operand : user->operands) uses.emplace_back(operand, user);
  }
  std::ranges::stable_sort(uses, std::ranges::greater(),
                           [](const auto& use) { return use.first->shape.byte_size(); });
  // A merge can be blocked by a path that a later one takes in.
  bool merged = false;
  for (int round = 0; round < 2; ++round) {
    for (const auto& [operand, user] : uses)
      merged |= TryMerge(NodeOf(operand), NodeOf(user), *operand);
  }
  return merged;
}

std::vector<OutlineStep> TileFuser::Steps() {
  std::vector<bool> used_outside(computation_.size());
  used_outside[computation_.root()->id] = true;
  std::vector<Instruction*> order = computation_.instructions();
  for (const Instruction* each : order) {
    for (const Instruction* operand : each->operands) {
      if (NodeOf(operand) != NodeOf(each)) used_outside[operand->id] = true;
    }
  }
  std::ranges::stable_sort(order, {}, [&](auto* each) { return graph_.RankOf(NodeOf(each)); });

  std::vector<OutlineStep> steps;
  for (auto first = order.begin(); first != order.end();) {
    const int32_t node = NodeOf(*first);
    const auto last = std::find_if(first, order.end(), [&](auto* x) { return NodeOf(x) != node; });
    const std::vector<Instruction*> all(std::exchange(first, last), last);
    std::vector<Instruction*> kept = all;
    int64_t result_bytes = 0;
    for (const Instruction* each : all)
      result_bytes += used_outside[each->id] ? each->shape.byte_size() : 0;
    if (IsTiled(node) && policy_.Keeps(groups_.at(node), result_bytes)) {
      // Each buffer leaves the fusion once, and its reshapes are repeated outside.
      kept.clear();
      for (Instruction* each : std::views::reverse(all)) {
        if (each->opcode != Opcode::kReshape || !used_outside[each->id]) continue;
        used_outside[each->operand(0)->id] = true;
        kept.insert(kept.begin(), each);
      }
      FusionGroup group = {all, {}, FusionKind::kTiled, policy_.Choose(groups_.at(node))};
      for (Instruction* each : all) {
        if (used_outside[each->id] && each->opcode != Opcode::kReshape)
          group.outputs.push_back(each);
      }
      steps.push_back({.group = std::move(group)});
    }
    for (Instruction* each : kept) steps.push_back({each});
  }
  return steps;
}

}  // namespace

absl::StatusOr<bool> FuseTiles(Module& module, const PassTuning& tuning) {
  return FuseTilesBy(CpuTiles(tuning.tiles), module, tuning);
}

absl::StatusOr<bool> FuseTilesBy(const TilePolicy& policy, Module& module,
                                 const PassTuning& tuning) {
  std::optional<SideEffects> effects;
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) {
    auto is_large = [&](const Instruction* each) {
      return each->shape.byte_size() >= policy.min_bytes();
    };
    if (std::ranges::none_of(computation->instructions(), is_large)) continue;
    TileFuser fuser(*computation, policy, tuning);
    if (!effects) effects.emplace(module);
    if (!fuser.Merge(*effects)) continue;
    Outline(module, *computation, fuser.Steps());
    changed = true;
  }
  return changed;
}

}  // namespace hlod
