#include "compiler/passes/fusion/fuse_loops.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "compiler/analysis/call_graph.h"
#include "compiler/analysis/ordered_graph.h"
#include "compiler/analysis/stage.h"
#include "compiler/hlo/walk.h"
#include "compiler/passes/fusion/choose_storage.h"
#include "compiler/passes/fusion/outline.h"
#include "compiler/passes/fusion/stage_sharer.h"
#include "compiler/rewrite/patterns.h"
#include "compiler/rewrite/rewrite.h"

namespace hlod {
namespace {

using Nodes = absl::InlinedVector<int32_t, 4>;

// A value in a buffer that a stage loads.
struct Input {
  Instruction* value;
  bool aligned;  // Each trip of the stage's innermost loop reads the element of its own position.
};

struct Cluster {
  StageKind kind = StageKind::kMap;
  const Instruction* reduction = nullptr;
  int64_t elements = 0;  // Of each result; a reduction's inputs have more.
  int64_t weight = 0;    // Of the operations that it applies to each result.
  std::vector<Instruction*> roots;
  std::vector<Instruction*> members;
  std::vector<Input> inputs;
  std::vector<const Instruction*> views;  // See IsSharedView.
};

const Instruction* HeroOf(const Instruction* root) {
  return root->opcode == Opcode::kGetTupleElement ? root->operand(0) : root;
}

// Whether it shows a large part of an array, or all of it in another order. Stages that read one
// such view save loads by merging, as if it were an array of its own.
bool IsSharedView(const Instruction& x, const PassTuning& tuning) {
  const bool reorders = (x.opcode == Opcode::kBroadcast || x.opcode == Opcode::kTranspose) &&
                        ElementCount(x) == ElementCount(*x.operand(0));
  return (reorders || x.opcode == Opcode::kDynamicSlice) &&
         ElementCount(x) >= tuning.products.min_streamed_elements;
}

bool CanShareLoops(const Cluster& a, const Cluster& b, const PassTuning::Fusion& tuning) {
  for (const Cluster* cluster : {&a, &b}) {
    if (cluster->kind != StageKind::kMap && cluster->kind != StageKind::kReduce) return false;
  }
  if (a.reduction != nullptr && b.reduction != nullptr) {
    // The type and the shape of a pinned reduction alone decide the order of its terms.
    auto order_of = [](const Instruction& x) {
      return x.pinned ? std::optional(std::pair(x.type(), x.called[0]->root()->opcode))
                      : std::nullopt;
    };
    if (order_of(*a.reduction) != order_of(*b.reduction)) return false;
    return a.reduction->dimensions == b.reduction->dimensions &&
           a.reduction->operand(0)->shape.dims() == b.reduction->operand(0)->shape.dims();
  }
  const Cluster& map = a.reduction == nullptr ? a : b;
  const Cluster& other = a.reduction == nullptr ? b : a;
  if (other.reduction == nullptr) return map.elements == other.elements;
  const Shape& input = other.reduction->operand(0)->shape;
  if (map.elements != other.elements) return map.elements == input.element_count();
  // Along rows, the results come one at a time, so much work on them is better vectorised apart.
  const bool along_rows = std::ranges::count(other.reduction->dimensions, input.rank() - 1) > 0;
  return !along_rows || map.elements < tuning.min_vectorized_results ||
         map.weight + other.weight <=
             tuning.free_result_work + TermCount(*other.reduction) / tuning.terms_per_result_work;
}

// Whether both reduce large arrays, and no same one. One loop would save no load, but would need
// all of them to be live at once.
bool ReduceUnrelatedArrays(const Cluster& a, const Cluster& b, const PassTuning::Fusion& tuning) {
  if (a.reduction == nullptr || b.reduction == nullptr) return false;
  auto is_large = [&](const Input& x) {
    return x.value->shape.byte_size() > tuning.max_prolonged_bytes;
  };
  auto is_shared = [&](const Input& x) {
    return is_large(x) && std::ranges::count(b.inputs, x.value, &Input::value) > 0;
  };
  return std::ranges::any_of(a.inputs, is_large) && std::ranges::any_of(b.inputs, is_large) &&
         std::ranges::none_of(a.inputs, is_shared);
}

class LoopFuser {
 public:
  LoopFuser(Computation& computation, const TargetDescription& target)
      : computation_(computation),
        tuning_(target.tuning),
        storage_(ChooseStorage(computation, target)),
        graph_(static_cast<int32_t>(computation.size())),
        clusters_(computation.size()),
        aligned_readers_(computation.size()) {}

  std::vector<OutlineStep> Run(const SideEffects& effects);

 private:
  // The elements of a reduction of several arrays are one node, with that reduction's number.
  int32_t NodeOf(const Instruction* value) {
    return graph_.Find(storage_[value->id].stored ? HeroOf(value)->id : value->id);
  }
  void AddStage(Instruction* root);
  void KeepReadersBeforeUpdates();
  void MergeNeighbours(const Instruction* root);
  bool TryMerge(int32_t a, int32_t b);
  bool WouldRaisePeak(int32_t earlier, const Instruction* root) const;
  std::vector<OutlineStep> Steps();

  Computation& computation_;
  const PassTuning& tuning_;
  const std::vector<Storage> storage_;
  OrderedGraph graph_;
  std::vector<std::unique_ptr<Cluster>> clusters_;  // By node.
  std::vector<Nodes> aligned_readers_;              // By the id of what they read.
};

void LoopFuser::AddStage(Instruction* root) {
  const int32_t node = NodeOf(root);
  const Instruction* hero = HeroOf(root);
  if (clusters_[node] == nullptr) clusters_[node] = std::make_unique<Cluster>();
  Cluster& cluster = *clusters_[node];
  cluster.roots.push_back(root);
  cluster.kind = StageKindOf(*hero);
  cluster.reduction = cluster.kind == StageKind::kReduce ? hero : nullptr;
  cluster.elements = root->shape.element_count();

  std::vector<std::pair<Instruction*, bool>> pending = {{root, true}};
  absl::flat_hash_set<std::pair<Instruction*, bool>> seen;
  while (!pending.empty()) {
    const auto [member, aligned] = pending.back();
    pending.pop_back();
    cluster.members.push_back(member);
    if (aligned && IsSharedView(*member, tuning_)) cluster.views.push_back(member);
    if (IsElementwise(member->opcode) && member->shape.element_count() == cluster.elements) {
      cluster.weight += IsCostly(member->opcode) ? tuning_.costs.costly_work : 1;
    }
    for (int64_t i = 0; i < member->operand_count(); ++i) {
      Instruction* operand = member->operand(i);
      const bool keeps_position = IsElementwise(member->opcode) ||
                                  member->opcode == Opcode::kReshape ||
                                  member->opcode == Opcode::kGetTupleElement ||
                                  (member->opcode == Opcode::kBitcastConvert &&
                                   member->shape.rank() == operand->shape.rank()) ||
                                  (member == cluster.reduction && i < member->operand_count() / 2);
      const bool is_destination =
          member == hero && cluster.kind == StageKind::kUpdate && i < DestinationCount(*hero);
      if (storage_[operand->id].inlined && !is_destination) {
        if (seen.emplace(operand, aligned && keeps_position).second) {
          pending.emplace_back(operand, aligned && keeps_position);
        }
      } else {
        cluster.inputs.push_back({operand, aligned && keeps_position});
        graph_.TryAddEdge(NodeOf(operand), node);
      }
    }
  }
}

// Merging must not carry a read of an array past its update, which would force a copy.
void LoopFuser::KeepReadersBeforeUpdates() {
  if (!computation_.Contains(Opcode::kDynamicUpdateSlice) &&
      !computation_.Contains(Opcode::kScatter))
    return;
  std::vector<Nodes> readers(computation_.size());
  std::vector<const Instruction*> first_updates(computation_.size());
  for (const Instruction* each : Walk(computation_)) {
    const Cluster* cluster = clusters_[each->id].get();
    if (cluster == nullptr) continue;
    if (cluster->kind == StageKind::kUpdate) {
      const int32_t array = StripReshapes(each->operand(0))->id;
      for (int32_t reader : std::exchange(readers[array], {})) graph_.TryAddEdge(reader, each->id);
      if (first_updates[array] == nullptr) first_updates[array] = each;
    }
    for (const Input& input : cluster->inputs) {
      const int32_t array = StripReshapes(input.value)->id;
      readers[array].push_back(each->id);
      if (first_updates[array] != nullptr && cluster->kind != StageKind::kUpdate)
        graph_.TryAddEdge(each->id, first_updates[array]->id);
    }
  }
}

bool LoopFuser::TryMerge(int32_t a, int32_t b) {
  if (a == b || clusters_[a] == nullptr || clusters_[b] == nullptr) return false;
  const Cluster& first = *clusters_[a];
  const Cluster& second = *clusters_[b];
  if (!CanShareLoops(first, second, tuning_.fusion) ||
      std::ssize(first.members) + std::ssize(second.members) > tuning_.fusion.max_members ||
      std::ssize(first.roots) + std::ssize(second.roots) > tuning_.fusion.max_outputs ||
      ReduceUnrelatedArrays(first, second, tuning_.fusion)) {
    return false;
  }
  std::vector<Input> inputs;
  absl::flat_hash_set<const Instruction*> streams;
  for (const Cluster* cluster : {&first, &second}) {
    for (const Input& input : cluster->inputs) {
      const int32_t source = NodeOf(input.value);
      if (source == a || source == b) {
        if (!input.aligned) return false;
        continue;
      }
      inputs.push_back(input);
      if (input.value->shape.element_count() > tuning_.fusion.max_cached_elements)
        streams.insert(input.value);
    }
  }
  if (std::ssize(streams) > tuning_.fusion.max_streams || !graph_.TryMerge(a, b)) return false;

  if (second.reduction != nullptr) std::swap(a, b);
  std::unique_ptr<Cluster> merged = std::move(clusters_[a]);
  const std::unique_ptr<Cluster> other = std::move(clusters_[b]);
  merged->roots.insert(merged->roots.end(), other->roots.begin(), other->roots.end());
  merged->members.insert(merged->members.end(), other->members.begin(), other->members.end());
  merged->inputs = std::move(inputs);
  if (other->elements == merged->elements) merged->weight += other->weight;
  clusters_[graph_.Find(a)] = std::move(merged);
  return true;
}

// Whether merging would keep much memory in use that is free by the time of `root`, as with
// independent branches that start from one array.
bool LoopFuser::WouldRaisePeak(int32_t earlier, const Instruction* root) const {
  const Cluster& cluster = *clusters_[earlier];
  int64_t bytes = 0;
  for (const Instruction* result : cluster.roots) {
    const int32_t last_user = storage_[result->id].last_user;
    if (last_user < root->id && ElementCount(*result) > tuning_.fusion.max_cached_elements &&
        std::ranges::count(cluster.members, last_user, &Instruction::id) == 0) {
      bytes += result->shape.byte_size();
    }
  }
  return bytes > tuning_.fusion.max_prolonged_bytes;
}

// First with the stages that produce its inputs, latest first, then with others that read them.
void LoopFuser::MergeNeighbours(const Instruction* root) {
  std::vector<const Instruction*> aligned;
  for (const Input& input : clusters_[NodeOf(root)]->inputs) {
    if (input.aligned) aligned.push_back(input.value);
  }
  std::ranges::sort(aligned, std::ranges::greater(), &Instruction::id);
  aligned.erase(std::ranges::unique(aligned).begin(), aligned.end());
  const std::vector<const Instruction*> views = std::move(clusters_[NodeOf(root)]->views);
  for (const Instruction* value : aligned) TryMerge(NodeOf(value), NodeOf(root));
  aligned.insert(aligned.end(), views.begin(), views.end());
  for (const Instruction* value : aligned) {
    Nodes& readers = aligned_readers_[value->id];
    for (int64_t tried = 1; tried <= std::min(std::ssize(readers), tuning_.fusion.siblings_tried);
         ++tried) {
      const int32_t sibling = graph_.Find(readers[readers.size() - tried]);
      if (sibling != NodeOf(root) && !WouldRaisePeak(sibling, root))
        TryMerge(sibling, NodeOf(root));
    }
    readers.push_back(NodeOf(root));
  }
}

std::vector<OutlineStep> LoopFuser::Steps() {
  std::vector<bool> needed(computation_.size());
  needed[computation_.root()->id] = true;
  std::vector<int32_t> nodes;
  for (int32_t node = 0; node < computation_.size(); ++node) {
    if (storage_[node].opaque) {
      nodes.push_back(node);
      for (const Instruction* operand : computation_.instructions()[node]->operands)
        needed[operand->id] = true;
    } else if (clusters_[node] != nullptr) {
      nodes.push_back(node);
      for (const Input& input : clusters_[node]->inputs) needed[input.value->id] = true;
    }
  }
  std::ranges::sort(nodes, {}, [&](int32_t node) { return graph_.RankOf(node); });

  std::vector<OutlineStep> steps;
  for (int32_t node : nodes) {
    if (clusters_[node] == nullptr) {
      steps.push_back({computation_.instructions()[node]});
      continue;
    }
    Cluster& cluster = *clusters_[node];
    if (cluster.kind != StageKind::kUpdate) {
      std::erase_if(cluster.roots, [&](const Instruction* root) { return !needed[root->id]; });
    }
    if (cluster.roots.empty()) continue;
    std::ranges::sort(cluster.roots, {}, &Instruction::id);
    std::ranges::sort(cluster.members, {}, &Instruction::id);
    cluster.members.erase(std::ranges::unique(cluster.members).begin(), cluster.members.end());
    steps.push_back({.group = {std::move(cluster.members), std::move(cluster.roots)}});
  }
  return steps;
}

std::vector<OutlineStep> LoopFuser::Run(const SideEffects& effects) {
  const Instruction* last_effect = nullptr;
  for (Instruction* each : Walk(computation_)) {
    if (storage_[each->id].stored) AddStage(each);
    if (!storage_[each->id].opaque) continue;
    for (const Instruction* operand : each->operands) graph_.TryAddEdge(NodeOf(operand), each->id);
    if (!effects.Has(*each)) continue;
    if (last_effect != nullptr) graph_.TryAddEdge(last_effect->id, each->id);
    last_effect = each;
  }
  KeepReadersBeforeUpdates();
  for (int32_t id = 0; id < computation_.size(); ++id) {
    if (storage_[id].stored) MergeNeighbours(computation_.instructions()[id]);
  }
  return Steps();
}

// A barrier that stays keeps what `jax.checkpoint` computes again from being computed early. A
// fusible operation on several arrays is followed at once by each of its elements, and nothing else
// uses it.
Instruction* Prepare(Instruction& instruction, const TargetDescription& target, Rewriter& b) {
  if (instruction.opcode == Opcode::kOptBarrier) {
    const bool is_small = instruction.shape.byte_size() < target.tuning.fusion.min_barrier_bytes;
    return is_small ? instruction.operand(0) : nullptr;
  }
  if (instruction.opcode == Opcode::kGetTupleElement) {
    Instruction* tuple = instruction.operand(0);
    return tuple->opcode == Opcode::kTuple ? tuple->operand(instruction.number) : nullptr;
  }
  if (!instruction.shape.is_tuple() || !IsFusible(instruction, target)) return nullptr;
  return b.Tuple(b.Leaves(b.Clone(instruction, instruction.operands)));
}

}  // namespace

absl::StatusOr<bool> FuseLoops(Module& module, const TargetDescription& target) {
  const SideEffects effects(module);
  StageSharer sharer(target.tuning.fusion);
  bool changed = false;
  for (Computation* computation : ControlComputations(module)) {
    changed |= Rewrite(*computation,
                       [&](Instruction& each, Rewriter& b) { return Prepare(each, target, b); });
    const std::vector<OutlineStep> steps = LoopFuser(*computation, target).Run(effects);
    changed |= std::ranges::count(steps, nullptr, &OutlineStep::instruction) > 0;
    Outline(module, *computation, steps, [&](Instruction& fusion) { sharer.Add(fusion); });
  }
  std::move(sharer).Finish(module);
  return changed;
}

}  // namespace hlod
